hotrow_test(embedding ON_GPU model
  SOURCES bags_test.cpp format_test.cpp guest_table_test.cpp key_directory_test.cpp
    narrow_rows_test.cpp sharding_plan_test.cpp slot_clock_test.cpp spill_test.cpp tables_test.cpp
    thread_team_test.cpp
  USES hotrow_embedding)
