hotrow_layer(embedding
  SOURCES device_bags.cpp guest_table.cpp id_exchange.cpp key_directory.cpp reference_bags.cpp
          row_cache.cpp sharding_plan.cpp spill_store.cpp table_exchange.cpp tables.cpp
  USES hotrow_dist hotrow_data)
