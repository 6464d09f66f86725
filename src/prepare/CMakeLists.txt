find_package(ZLIB REQUIRED)

hotrow_layer(prepare
  SOURCES bag_maps.cpp column_files.cpp id_numbering.cpp output_directory.cpp output_writers.cpp
    outputs.cpp parquet_writer.cpp parsed_logs.cpp prepare.cpp
    raw_logs.cpp recipe.cpp resources.cpp row_windows.cpp striped_writer.cpp
    work_directory.cpp
  USES hotrow_data hotrow_embedding ZLIB::ZLIB)
