hotrow_layer(cli
  SOURCES bench_command.cpp bench_results.cpp call.cpp commands.cpp
    export_command.cpp local_ranks.cpp prepare_command.cpp process.cpp thread_binding.cpp
  USES hotrow_export hotrow_prepare hotrow_report hotrow_scoring hotrow_train absl::cleanup absl::time)
target_include_directories(hotrow_cli PUBLIC ${PROJECT_SOURCE_DIR})
hotrow_optimise_lightly(cli)

add_executable(hotrow main.cpp)
target_link_libraries(hotrow PRIVATE hotrow_cli hotrow_gpu)
