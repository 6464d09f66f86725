find_package(Boost 1.81 REQUIRED)

find_package(ZLIB REQUIRED)
hotrow_layer(server USES hotrow_serve hotrow_report Boost::headers  ZLIB::ZLIB
  absl::cleanup)
target_compile_options(hotrow_server PRIVATE $<$<CONFIG:Release>:-O2>)
# Beast and Boost.JSON take long to compile, so only one file sees each.
set_source_files_properties(http_server.cpp json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
