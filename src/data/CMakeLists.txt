hotrow_layer(data
  SOURCES click_log.cpp click_world.cpp criteo.cpp criteo_line.cpp criteo_npy.cpp criteo_text.cpp
    criteo_text_reader.cpp criteo_text_start.cpp id_map.cpp id_ranking.cpp input_stream.cpp
    mapped_rows.cpp npy.cpp random_data.cpp row_order.cpp row_subset.cpp
    # Folders of data
    delta_log.cpp folder_listing.cpp path_names.cpp paths.cpp table_log.cpp
    # Prepared Criteo data
    criteo_layouts.cpp criteo_parquet.cpp criteo_records.cpp mapped_split.cpp npz.cpp
    prepared_record.cpp
  USES hotrow_base hotrow_arrow absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::strings)
