hotrow_layer(model
  SOURCES config.cpp dense_pass.cpp hidden_layers.cpp interaction.cpp layers.cpp model.cpp
          norm_layer.cpp parameters.cpp
  USES hotrow_embedding)
