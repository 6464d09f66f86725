hotrow_test(train
  SOURCES console_test.cpp loader_test.cpp metrics_test.cpp schedule_test.cpp
  USES hotrow_train)
