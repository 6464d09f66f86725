hotrow_layer(embedding
  SOURCES device_bags.cpp id_exchange.cpp reference_bags.cpp sharding_plan.cpp table_exchange.cpp tables.cpp
  USES hotrow_dist hotrow_data)
