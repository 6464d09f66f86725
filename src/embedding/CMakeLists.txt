hotrow_layer(embedding USES hotrow_dist hotrow_data)
