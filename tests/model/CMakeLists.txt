hotrow_test(model
  SOURCES parity_test.cpp
  USES hotrow_model ${CMAKE_DL_LIBS})
target_compile_definitions(model_test PRIVATE HOTROW_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
