hotrow_test(cuda
  SOURCES command_test.cpp device_choice_test.cpp grid_test.cpp guest_test.cpp launch_test.cpp
    products_test.cpp spilling_test.cpp stream_test.cpp thin_product_test.cpp
  USES hotrow_cli simulated_gpu)
if(NCCL_INCLUDE_DIR)
  target_sources(cuda_cases PRIVATE nccl_test.cpp)
endif()
