hotrow_test(train ON_GPU model
  SOURCES console_test.cpp loader_test.cpp metrics_test.cpp run_test.cpp saved_graph_test.cpp
          schedule_test.cpp
          shared_run_test.cpp
  USES hotrow_train)
