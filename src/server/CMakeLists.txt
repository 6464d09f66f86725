find_package(Boost 1.74 REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
hotrow_layer(server USES hotrow_serve hotrow_report Boost::headers simdjson::simdjson ZLIB::ZLIB
  absl::cleanup)
target_compile_options(hotrow_server PRIVATE $<$<CONFIG:Release>:-O2>)
# Beast takes long to compile, so only one file sees it.
set_source_files_properties(http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
