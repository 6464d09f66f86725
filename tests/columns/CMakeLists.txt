hotrow_test(columns
  SOURCES cell_test.cpp number_transform_test.cpp text_table_test.cpp
  USES hotrow_columns)
