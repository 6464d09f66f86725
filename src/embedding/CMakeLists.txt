hotrow_layer(embedding
  SOURCES device_bags.cpp group_tables.cpp table_group.cpp guest_table.cpp id_exchange.cpp key_directory.cpp reference_bags.cpp
          row_cache.cpp row_traffic.cpp sharding_plan.cpp slot_clock.cpp spill_store.cpp
          table_exchange.cpp tables.cpp thread_team.cpp vector_legs.cpp
  USES hotrow_dist hotrow_data)
