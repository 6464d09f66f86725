hotrow_layer(serve USES hotrow_inputs)
target_compile_options(hotrow_serve PRIVATE $<$<CONFIG:Release>:-O2>)
