hotrow_layer(data USES hotrow_base hotrow_arrow hotrow_xxhash absl::flat_hash_map absl::flat_hash_set
  absl::inlined_vector absl::strings absl::time)
