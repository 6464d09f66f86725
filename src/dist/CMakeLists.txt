hotrow_layer(dist USES hotrow_backend absl::strings Threads::Threads)
