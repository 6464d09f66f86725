hotrow_layer(saving
  SOURCES atomic_directory.cpp checkpoints.cpp manifest.cpp model_files.cpp tensor_files.cpp
    vocabulary_files.cpp
  USES hotrow_options)
hotrow_optimise_lightly(saving)
