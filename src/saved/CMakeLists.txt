hotrow_layer(saved USES hotrow_options)
hotrow_optimise_lightly(saved)
