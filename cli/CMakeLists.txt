file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
hotrow_layer(cli SOURCES ${sources} USES hotrow_prepare hotrow_server hotrow_backtest absl::cleanup)
set_target_properties(hotrow_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(hotrow_cli PUBLIC ${PROJECT_SOURCE_DIR})
hotrow_optimise_lightly(cli)

add_executable(hotrow main.cpp)
target_link_libraries(hotrow PRIVATE hotrow_cli hotrow_gpu)
