#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "data/schema.h"
#include "features/columns.h"
#include "features/usual_values.h"
#include "model/config.h"

namespace hotrow {

/// manifest.json of a saved model. docs/reference/model-format.md is its specification.
struct Manifest {
  static constexpr const char* kFileName = "manifest.json";
  static constexpr int64_t kVersion = 6;
  static constexpr const char* kKeepsSeen = "keeps_seen_items";  ///< A key of `training`.

  struct FileEntry {
    int64_t bytes = 0;
    std::string xxh3;
  };

  Schema schema;
  std::string dense_transform;
  std::string id_form;  ///< Dataset::id_form() of its data; may be empty.
  uint64_t seed = 0;    ///< Of the rows that no shard holds.
  ModelConfig model;
  /// How it was trained. Scoring reads `precision`, and a resumed run those of its best epoch.
  std::map<std::string, std::string> training;
  std::vector<std::string> weight_files;
  std::string vocabulary_file;  ///< Empty where ids are taken modulo the table's size.
  std::vector<std::string> optimizer_files;
  std::string checkpoint_file;  ///< Only a checkpoint has one.
  std::map<std::string, FileEntry> files;
  std::optional<Columns> columns;  ///< Of a model of the user's own table.
  std::string text_file;           ///< What the vocabularies' hashed ids stand for.
  std::string id_numbering;        ///< Dataset::id_numbering() of its data; may be empty.
  /// Of each sparse feature, if Criteo's bags were expanded in the data. Otherwise empty.
  std::vector<int64_t> bag_sizes;
  UsualColumns usual_values;
  std::string id_values_file;   ///< The IdValues of its data, if that was prepared.
  std::string statistics_file;  ///< Its IdStatistics, if it has any.
  std::string events_file;      ///< Its EventData, if it has any.
  std::string ledger_file;      ///< Its IdLedger, if it has one.

  /// The earliest format version that can hold it, which is the one that it is written in.
  int64_t version() const;
  /// Whether a next-item model was trained never to give a user's earlier items.
  bool excludes_seen() const { return !training.contains(kKeepsSeen); }
  /// Whether only training reads this file, so that the model scores without it.
  bool is_update_state(const std::string& file) const {
    return file == ledger_file || std::ranges::count(optimizer_files, file) > 0;
  }
  /// Whether it has columns, bounds or layers that TorchRec's scripts lack.
  bool has_own_design() const;

  /// Throws a DataError, which names `path`, unless it is valid.
  static Manifest parse(std::string_view text, const Path& path);
  void write(const Path& directory) const;
};

/// As a manifest has them, for other ranks.
std::string columns_to_text(const Columns& columns);
Columns columns_from_text(const std::string& text);

}  // namespace hotrow
