hotrow_layer(options
  SOURCES agreement.cpp console.cpp device.cpp option_table.cpp options.cpp presets.cpp
  USES hotrow_columns hotrow_model)
target_compile_definitions(hotrow_options PUBLIC HOTROW_VERSION="${PROJECT_VERSION}")
hotrow_optimise_lightly(options)
