hotrow_layer(columns
  SOURCES arrow_cells.cpp arrow_table.cpp cell.cpp column_reader.cpp given_spellings.cpp quoting.cpp text_list.cpp
    times.cpp features.cpp number_transform.cpp parquet_table.cpp
    parsed_table.cpp partitioned_table.cpp raw_rows.cpp roles.cpp score_file.cpp survey.cpp
    table_file.cpp text_block.cpp text_header.cpp text_table.cpp
  USES hotrow_data hotrow_xxhash absl::flat_hash_set absl::time nlohmann_json::nlohmann_json)
