hotrow_test(data
  SOURCES click_log_test.cpp criteo_npy_test.cpp criteo_text_test.cpp id_map_test.cpp
    npz_test.cpp paths_test.cpp random_data_test.cpp row_order_test.cpp row_subset_test.cpp
  USES hotrow_data)
