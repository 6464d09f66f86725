find_package(hwy CONFIG REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

hotrow_layer(quality
  SOURCES auc_drop.cpp batch_scores.cpp column_watch.cpp departures.cpp id_checks.cpp
    known_values.cpp label_checks.cpp leaks.cpp loss_watch.cpp metrics.cpp row_sample.cpp
    score_histogram.cpp shuffled_rows.cpp
  USES hotrow_options hwy::hwy_contrib ${UTF8PROC_LIBRARY})
hotrow_optimise_lightly(quality)
