hotrow_layer(scoring
  SOURCES loaded_model.cpp score_stream.cpp score_values.cpp scorer.cpp scoring.cpp scoring_watch.cpp
  USES hotrow_output hotrow_placement)
hotrow_optimise_lightly(scoring)
