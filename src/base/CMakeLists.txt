hotrow_layer(base USES absl::function_ref fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  Threads::Threads)
target_compile_definitions(hotrow_base PUBLIC HOTROW_VERSION="${PROJECT_VERSION}")
