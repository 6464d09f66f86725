cmake_minimum_required(VERSION 3.20)
project(score_row LANGUAGES CXX)

find_package(hotrow 0.1 REQUIRED)
foreach(program score_row rank_items)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE hotrow::hotrow)
endforeach()
