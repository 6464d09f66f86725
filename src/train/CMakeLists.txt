hotrow_layer(train USES hotrow_report)
hotrow_optimise_lightly(train)
