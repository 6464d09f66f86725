cmake_minimum_required(VERSION 3.20)
project(score_row LANGUAGES CXX)

find_package(hotrow 0.1 REQUIRED)
add_executable(score_row score_row.cpp)
target_link_libraries(score_row PRIVATE hotrow::hotrow)
