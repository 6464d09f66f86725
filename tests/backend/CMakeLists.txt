hotrow_test(backend ON_GPU backend
  SOURCES dense_test.cpp hidden_test.cpp product_test.cpp sparse_test.cpp update_test.cpp
  USES hotrow_backend)
