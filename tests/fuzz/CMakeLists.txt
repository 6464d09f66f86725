# The test has the fuzzer's entry points too, so that they are always compiled and linted.
hotrow_test(fuzz SOURCES fuzzer.cpp parsers.cpp parsers_test.cpp USES hotrow_saving)

if(HOTROW_FUZZ)
  # Only the parsers: instrumenting whole layers would take minutes.
  set(parsers base/file.cpp base/safetensors.cpp base/text.cpp data/criteo.cpp data/criteo_line.cpp
    data/criteo_text_reader.cpp data/criteo_text_start.cpp data/input_stream.cpp data/npy.cpp
    data/npz.cpp model/config.cpp train/manifest.cpp)
  list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(fuzzer fuzzer.cpp parsers.cpp ${parsers})
  target_link_libraries(fuzzer PRIVATE hotrow_flags hotrow_test_flags hotrow_arrow absl::strings
    fmt::fmt nlohmann_json::nlohmann_json xxhash)
  target_compile_definitions(fuzzer PRIVATE HOTROW_VERSION="${PROJECT_VERSION}")
  target_compile_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
