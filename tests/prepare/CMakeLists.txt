hotrow_test(prepare
  SOURCES id_numbering_test.cpp row_windows_test.cpp
  USES hotrow_prepare)
