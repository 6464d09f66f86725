hotrow_layer(base
  SOURCES cgroup.cpp file.cpp file_watch.cpp forks.cpp host_memory.cpp lock_file.cpp one_version.cpp
    onnx_graph.cpp partial_path.cpp safetensors.cpp text.cpp
  USES absl::function_ref fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX Threads::Threads)
target_compile_definitions(hotrow_base PUBLIC HOTROW_VERSION="${PROJECT_VERSION}")
