#pragma once

#include "serve/export/exported_model.h"
#include "serve/recommender.h"

// A next-item model for a vector index: its encoder, and the vectors of its items.

namespace hotrow {

/// From a history to the user's vector. The towers are tables of their outputs here.
void add_encoder(OnnxGraph& graph, const ExportedModel& model, Recommender& recommender);

/// Parquet, with the item's column and `vector`.
void write_item_vectors(const Path& path, const Recommender& recommender);

}  // namespace hotrow
