find_package(GTest REQUIRED)

# hotrow_test(NAME SOURCES ... USES ... [ON_GPU]) makes the test program NAME_test, whose GPU is the
# simulated one. ON_GPU also links NAME_gpu_test, for a real one; ctest does not run that.
function(hotrow_test name)
  cmake_parse_arguments(ARG "ON_GPU" "" "SOURCES;USES" ${ARGN})
  add_library(${name}_cases OBJECT ${ARG_SOURCES})
  target_link_libraries(${name}_cases PUBLIC ${ARG_USES} hotrow_test_flags GTest::gtest_main)
  set_target_properties(${name}_cases PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # Tests compile several times faster unoptimised; the code under test keeps its level.
  target_compile_options(${name}_cases PRIVATE -O0)

  add_executable(${name}_test $<TARGET_OBJECTS:${name}_cases>)
  target_link_libraries(${name}_test PRIVATE ${name}_cases hotrow_test_gpu)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  if(ARG_ON_GPU AND HOTROW_NVCC)
    add_executable(${name}_gpu_test $<TARGET_OBJECTS:${name}_cases>)
    target_link_libraries(${name}_gpu_test PRIVATE ${name}_cases real_gpu_setups hotrow_gpu)
    add_dependencies(gpu_tests ${name}_gpu_test)
  endif()
endfunction()

add_library(hotrow_test_flags INTERFACE)
target_include_directories(hotrow_test_flags INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(hotrow_test_flags INTERFACE GTest::gmock)
target_compile_definitions(hotrow_test_flags INTERFACE
  HOTROW_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

add_custom_target(gpu_tests)
add_library(real_gpu_setups OBJECT support/real_gpu_setups.cpp)
add_library(no_gpu_setups OBJECT support/no_gpu_setups.cpp)
foreach(setups real_gpu_setups no_gpu_setups)
  target_link_libraries(${setups} PRIVATE hotrow_backend hotrow_test_flags)
endforeach()

add_library(hotrow_test_gpu INTERFACE)
if(HOTROW_CUDA)
  add_subdirectory(simulated_gpu)
  add_subdirectory(cuda)
else()
  target_sources(hotrow_test_gpu INTERFACE $<TARGET_OBJECTS:no_gpu_setups>)
  target_link_libraries(hotrow_test_gpu INTERFACE hotrow_backend hotrow_gpu)
endif()

add_subdirectory(base)
add_subdirectory(backend)
add_subdirectory(dist)
add_subdirectory(data)
add_subdirectory(embedding)
add_subdirectory(prepare)
add_subdirectory(model)
add_subdirectory(train)
add_subdirectory(cli)
add_subdirectory(fuzz)
