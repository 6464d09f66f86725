hotrow_layer(spec USES hotrow_saved)
hotrow_optimise_lightly(spec)
