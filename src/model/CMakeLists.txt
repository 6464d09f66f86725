hotrow_layer(model
  SOURCES config.cpp dense_pass.cpp device_batch.cpp graph.cpp layout.cpp listing.cpp model.cpp
    network.cpp onnx_writer.cpp parameters.cpp weights.cpp
    networks/dcn.cpp networks/deepfm.cpp networks/dlrm.cpp networks/networks.cpp
    primitives/combine.cpp primitives/linear.cpp primitives/normalize.cpp
    primitives/sample_products.cpp
  USES hotrow_embedding)
