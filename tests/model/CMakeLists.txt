hotrow_test(model ON_GPU model
  SOURCES allocation_test.cpp config_test.cpp gradient_test.cpp graph_test.cpp
          parity_test.cpp ranks_test.cpp
          step_order_test.cpp step_test.cpp timed_products_test.cpp
  USES hotrow_model ${CMAKE_DL_LIBS})
