hotrow_layer(plan USES hotrow_inputs)
hotrow_optimise_lightly(plan)
