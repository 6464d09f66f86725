hotrow_test(base
  SOURCES file_test.cpp cgroup_test.cpp host_memory_test.cpp numbers_test.cpp safetensors_test.cpp text_test.cpp
  USES hotrow_base)
