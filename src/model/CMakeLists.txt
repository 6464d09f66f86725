hotrow_layer(model
  SOURCES config.cpp dense_pass.cpp interaction.cpp layers.cpp model.cpp parameters.cpp
  USES hotrow_embedding)
