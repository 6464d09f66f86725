hotrow_layer(base
  SOURCES cgroup.cpp file.cpp file_watch.cpp forks.cpp host_memory.cpp safetensors.cpp text.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX Threads::Threads)
