# The test has the fuzzer's entry points too, so that they are always compiled and linted.
hotrow_test(fuzz USES hotrow_server)

if(HOTROW_FUZZ)
  # Only the parsers are instrumented: whole layers would take minutes.
  set(parsers base/safetensors.cpp data/criteo/criteo_line.cpp data/criteo/criteo_text_reader.cpp
    data/criteo/criteo_text_start.cpp data/criteo/npy.cpp data/criteo/npz.cpp model/config.cpp
    saved/manifest.cpp server/inference_request.cpp server/json.cpp)
  list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(fuzzer fuzzer.cpp parsers.cpp ${parsers})
  target_link_libraries(fuzzer PRIVATE hotrow_server hotrow_test_flags hotrow_no_toolkit)
  # These copies come first, and so take the place of the layers' own.
  target_link_options(fuzzer PRIVATE LINKER:--allow-multiple-definition)
  target_compile_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
