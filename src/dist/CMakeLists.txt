find_package(Gloo REQUIRED)

hotrow_layer(dist
  SOURCES file_handover.cpp gloo_collectives.cpp host_channel.cpp job.cpp launch.cpp link.cpp
          rendezvous.cpp socket.cpp torch_store.cpp watchdog.cpp
  USES hotrow_backend absl::strings gloo Threads::Threads)
