hotrow_layer(train
  SOURCES best_epoch.cpp doctor.cpp evaluation.cpp feature_worth.cpp health.cpp resuming.cpp run.cpp
    run_details.cpp train.cpp training_loop.cpp usual_values.cpp
  USES hotrow_output hotrow_placement)
hotrow_optimise_lightly(train)
