hotrow_test(cli
  SOURCES arguments_test.cpp saved_model_test.cpp training_test.cpp
  USES hotrow_cli)
