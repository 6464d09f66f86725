hotrow_layer(export
  SOURCES export.cpp exported_model.cpp onnx_inputs.cpp onnx_layers.cpp
    onnx_numbers.cpp onnx_tables.cpp torchrec_file.cpp vocabulary_csv.cpp
  USES hotrow_saving absl::flat_hash_set)
