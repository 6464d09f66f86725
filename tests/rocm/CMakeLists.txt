# For `make test-rocm` alone, which asks ctest for the configuration `rocm`.
if(ROCM_STAND_INS)
  foreach(library rocblas.so.4 rccl.so.1)
    string(REGEX MATCH "^[a-z]+" name ${library})
    add_library(${name}_names MODULE libraries.cpp)
    set_target_properties(${name}_names PROPERTIES OUTPUT_NAME ${library} SUFFIX "")
    add_dependencies(simulated_amd_gpu ${name}_names)
  endforeach()
  target_link_options(simulated_amd INTERFACE "LINKER:-rpath,${CMAKE_CURRENT_BINARY_DIR}")
endif()

add_executable(rocm_test
  rocm_test.cpp ../cuda/command_test.cpp ../cuda/guest_test.cpp ../cuda/launch_test.cpp)
target_link_libraries(rocm_test PRIVATE hotrow_cli simulated_amd GTest::gtest_main)
target_compile_options(rocm_test PRIVATE -O0)
set_target_properties(rocm_test PROPERTIES UNITY_BUILD ON)
add_test(NAME rocm COMMAND rocm_test --gtest_brief=1 CONFIGURATIONS rocm)

add_executable(hotrow_rocm ${PROJECT_SOURCE_DIR}/cli/main.cpp)
target_link_libraries(hotrow_rocm PRIVATE hotrow_cli hotrow_rocm_gpu)
add_custom_target(rocm_tests DEPENDS hotrow_rocm hotrow_simulated_amd rocm_test)

foreach(name backend embedding model train)
  add_executable(${name}_amd_test)
  target_link_libraries(${name}_amd_test PRIVATE ${name}_cases every_backend simulated_amd)
  add_dependencies(rocm_tests ${name}_amd_test)
  add_test(NAME ${name}_amd CONFIGURATIONS rocm
    COMMAND ${name}_amd_test --gtest_brief=1 --gtest_filter=*simulated_amd_gpu*)
  set_tests_properties(${name}_amd PROPERTIES FAIL_REGULAR_EXPRESSION "] 0 tests from")
endforeach()
