hotrow_layer(placement
  SOURCES imagined_devices.cpp placement_report.cpp plan.cpp plan_report.cpp run_setup.cpp
    sharding.cpp shrink.cpp table_room.cpp table_sizes.cpp traffic.cpp workspace.cpp
  USES hotrow_inputs)
hotrow_optimise_lightly(placement)
