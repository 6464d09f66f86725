hotrow_layer(serve USES hotrow_inputs)
hotrow_optimise_lightly(serve)
