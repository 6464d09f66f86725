hotrow_layer(saving
  SOURCES atomic_directory.cpp checkpoints.cpp data_digest.cpp held_file.cpp manifest.cpp
    manifest_checksums.cpp model_files.cpp saved_weights.cpp tensor_files.cpp vocabulary_files.cpp
  USES hotrow_options)
hotrow_optimise_lightly(saving)
