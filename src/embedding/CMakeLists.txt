hotrow_layer(embedding
  SOURCES device_bags.cpp reference_bags.cpp tables.cpp
  USES hotrow_backend hotrow_data)
