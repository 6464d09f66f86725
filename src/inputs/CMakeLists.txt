hotrow_layer(inputs USES hotrow_spec)
hotrow_optimise_lightly(inputs)
