hotrow_layer(inputs
  SOURCES criteo_form.cpp criteo_inputs.cpp host_parsing.cpp idle_options.cpp inputs.cpp loader.cpp
    recipe.cpp row_choice.cpp schedule.cpp settings.cpp table_inputs.cpp
  USES hotrow_saving)
hotrow_optimise_lightly(inputs)
