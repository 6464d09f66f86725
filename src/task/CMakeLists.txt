find_package(hwy CONFIG REQUIRED)

hotrow_layer(task USES hotrow_data hotrow_dist hwy::hwy_contrib)
hotrow_optimise_lightly(task)
