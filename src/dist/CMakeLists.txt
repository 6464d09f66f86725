find_package(Gloo REQUIRED)

hotrow_layer(dist USES hotrow_backend absl::strings gloo Threads::Threads)
