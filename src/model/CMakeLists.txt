hotrow_layer(model USES hotrow_embedding)
hotrow_optimise_lightly(model)
