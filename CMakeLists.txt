cmake_minimum_required(VERSION 3.25)
project(hotrow VERSION 0.1.0 LANGUAGES CXX)

option(HOTROW_TESTS "Build the tests" OFF)
option(HOTROW_WERROR "Treat warnings as errors" OFF)
option(HOTROW_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

include(cmake/cuda.cmake)
include(cmake/layers.cmake)

# Each layer uses only those before it.
add_subdirectory(src/base)
add_subdirectory(src/backend)
add_subdirectory(src/dist)
add_subdirectory(src/data)
add_subdirectory(src/embedding)
add_subdirectory(src/model)
add_subdirectory(src/train)
add_subdirectory(cli)

if(HOTROW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
