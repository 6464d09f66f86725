find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

hotrow_layer(cli
  SOURCES arguments.cpp bench_command.cpp bench_results.cpp call.cpp commands.cpp config_file.cpp
    export_command.cpp local_ranks.cpp prepare_command.cpp process.cpp thread_binding.cpp
  USES hotrow_export hotrow_prepare hotrow_report hotrow_train absl::cleanup absl::time CLI11::CLI11
    tomlplusplus::tomlplusplus)
target_include_directories(hotrow_cli PUBLIC ${PROJECT_SOURCE_DIR})
hotrow_optimise_lightly(cli)

add_executable(hotrow main.cpp)
target_link_libraries(hotrow PRIVATE hotrow_cli hotrow_gpu)
