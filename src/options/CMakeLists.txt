find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

hotrow_layer(options
  SOURCES arguments.cpp config_file.cpp agreement.cpp console.cpp device.cpp option_table.cpp options.cpp presets.cpp
  USES CLI11::CLI11 tomlplusplus::tomlplusplus hotrow_columns hotrow_model)
hotrow_optimise_lightly(options)
