hotrow_test(model
  SOURCES allocation_test.cpp config_test.cpp gradient_test.cpp parity_test.cpp step_test.cpp
  USES hotrow_model ${CMAKE_DL_LIBS})
target_compile_definitions(model_test PRIVATE HOTROW_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
