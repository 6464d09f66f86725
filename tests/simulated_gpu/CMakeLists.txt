add_library(simulated_gpu OBJECT cublas_lt.cpp launch.cpp runtime.cpp setups.cpp)
target_link_libraries(simulated_gpu PUBLIC hotrow_cuda_host hotrow_test_flags CUDA::cublasLt)
if(NCCL_INCLUDE_DIR)
  target_sources(simulated_gpu PRIVATE nccl.cpp)
  target_compile_definitions(simulated_gpu PRIVATE HOTROW_SIMULATES_NCCL)
endif()

target_sources(hotrow_test_gpu INTERFACE
  $<TARGET_OBJECTS:simulated_gpu> $<TARGET_OBJECTS:hotrow_cuda_host>)
target_link_libraries(hotrow_test_gpu INTERFACE simulated_gpu)
