hotrow_layer(export
  SOURCES export.cpp onnx_graph.cpp onnx_inputs.cpp onnx_layers.cpp onnx_numbers.cpp onnx_tables.cpp
    saved_weights.cpp torchrec_file.cpp vocabulary_csv.cpp
  USES hotrow_train absl::flat_hash_set)
# Its files are small and share heavy headers, so they compile several times faster as one.
set_target_properties(hotrow_export PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
