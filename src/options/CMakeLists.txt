find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

hotrow_layer(options USES CLI11::CLI11 tomlplusplus::tomlplusplus hotrow_features hotrow_model)
# It runs once, and optimising those two libraries' templates would take longer than any run saves.
target_compile_options(hotrow_options PRIVATE -O0)
