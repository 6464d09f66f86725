hotrow_layer(model USES hotrow_embedding hotrow_task)
hotrow_optimise_lightly(model)
