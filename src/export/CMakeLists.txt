hotrow_layer(export
  SOURCES export.cpp loaded_model.cpp onnx_graph.cpp onnx_inputs.cpp onnx_layers.cpp
    onnx_numbers.cpp onnx_tables.cpp saved_weights.cpp torchrec_file.cpp vocabulary_csv.cpp
  USES hotrow_scoring absl::flat_hash_set)
