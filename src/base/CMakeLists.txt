hotrow_layer(base
  SOURCES cgroup.cpp file.cpp file_watch.cpp forks.cpp host_memory.cpp lock_file.cpp one_version.cpp
    partial_path.cpp safetensors.cpp text.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX Threads::Threads)
