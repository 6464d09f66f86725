hotrow_test(cuda USES hotrow_cli simulated_gpu)
if(NOT NCCL_INCLUDE_DIR)
  set_source_files_properties(nccl_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
