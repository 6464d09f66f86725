hotrow_test(dist
  SOURCES launch_test.cpp link_test.cpp watchdog_test.cpp
  USES hotrow_dist)
