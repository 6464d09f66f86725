#pragma once

#include <mutex>

#include "data/criteo/id_values.h"
#include "features/drift/known_values.h"
#include "model/network.h"
#include "options/device.h"
#include "saved/model_files.h"
#include "saved/saved_weights.h"

namespace hotrow {

/// How a saved model is opened.
struct ScorerOptions {
  DeviceOptions device;  ///< Without a precision it takes the training's, so that scores repeat.
  RankOptions memory;    ///< Only its budget counts.
  bool map_rows = false;
  /// Files of later events, and of rows for the side tables.
  std::vector<std::string> events, users, items;
  Frames frames;
  bool keeps_update_state = false;  ///< For a model that may be saved again.
};

void add_scorer_options(OptionTable& table, ScorerOptions& options);

/// A saved model's weights on one device. They never change, so any number of ScoringSessions can
/// use them at once. Tables that do not fit stay in their files, which are mapped.
class Scorer {
 public:
  static constexpr int64_t kBatchRows = 1024;
  /// A batch ends early once its lists have this many ids, after the multi-hot expansion.
  static constexpr int64_t kBatchListIds = int64_t{1} << 20;

  /// With `outlives_files`, its directory may be replaced or removed afterwards.
  Scorer(const Path& model, const ScorerOptions& options, bool outlives_files = false);
  Scorer(const Scorer&) = delete;

  const Manifest& manifest() const { return *saved_.manifest(); }
  const Labels& labels() const { return manifest().model.labels; }
  const StartingPoint& saved() const { return saved_; }
  const SavedWeights& saved_weights() const { return *saved_weights_; }
  const Device& device() const { return device_; }
  const IdMap& ids() const { return ids_; }
  const std::optional<IdStatistics>& statistics() const { return statistics_; }
  /// The saved ones, with those of the options.
  const EventData& events() const { return events_; }
  const KnownValues& known_values() const { return known_values_; }
  /// What gives the ids of raw logs their numbers, for a model of prepared data. Otherwise null. It
  /// is read on the first call.
  const IdValues* id_values() const;
  const Graph& graph() const { return weights_->graph(); }
  /// What its user should be told at the start.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  friend class ScoringSession;

  Placement placement() const;
  std::unique_ptr<Weights> make_weights(MemoryPool& pool) const;
  /// Of the weights and one session.
  MemoryPlan count_memory() const;
  void open_events(const ScorerOptions& options);
  void plan_memory(const ScorerOptions& options);

  Job job_;
  StartingPoint saved_;
  Device device_;
  IdMap ids_;
  std::optional<IdStatistics> statistics_ = saved_.statistics();
  EventData events_;
  KnownValues known_values_{ids_};
  mutable std::once_flag id_values_read_;
  mutable std::optional<IdValues> id_values_;
  std::optional<SavedWeights> saved_weights_;
  bool maps_rows_;
  BatchCapacity capacity_;
  std::vector<std::string> notes_;
  MemoryPool pool_;
  std::unique_ptr<Weights> weights_;
};

/// Throws an OptionError for a next-item model, which scores no rows.
void require_ranker(const Scorer& scorer);

/// What one thread needs to score batches: its own activations and streams.
class ScoringSession {
 public:
  explicit ScoringSession(const Scorer& scorer);

  const Scorer& scorer() const { return scorer_; }
  /// [rows, outputs], of a batch whose ids are mapped. Throws for one that is not finite.
  /// `rows_scored` names its row, and is advanced. A batch that is too large for the memory is
  /// scored in parts.
  std::vector<float> logits(const Batch& batch, int64_t& rows_scored);
  /// Another of the network's values, for a batch that has no more than one row.
  std::vector<float> values(const Batch& batch, Value value);

 private:
  std::vector<float> score(const Batch& batch);

  const Scorer& scorer_;
  MemoryPool pool_;
  Network network_;
  DeviceBatch batch_;
  std::unique_ptr<Stream> loading_, stream_;
};

}  // namespace hotrow
