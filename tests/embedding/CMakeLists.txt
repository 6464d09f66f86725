hotrow_test(embedding
  SOURCES bags_test.cpp format_test.cpp tables_test.cpp
  USES hotrow_embedding)
target_compile_definitions(embedding_test PRIVATE HOTROW_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
