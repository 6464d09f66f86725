hotrow_layer(report SOURCES chart.cpp curves.cpp html.cpp report.cpp saved_run.cpp tables.cpp
  USES hotrow_output)
hotrow_optimise_lightly(report)
