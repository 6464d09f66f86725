find_package(ZLIB REQUIRED)

hotrow_layer(prepare USES hotrow_embedding ZLIB::ZLIB)
