hotrow_layer(report USES hotrow_plan)
hotrow_optimise_lightly(report)
