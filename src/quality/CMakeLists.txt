find_package(hwy CONFIG REQUIRED)

hotrow_layer(quality
  SOURCES auc_drop.cpp batch_scores.cpp id_checks.cpp label_checks.cpp loss_watch.cpp metrics.cpp
    row_sample.cpp score_histogram.cpp shuffled_rows.cpp
  USES hotrow_options hwy::hwy_contrib)
hotrow_optimise_lightly(quality)
