#pragma once

#include "options/device.h"
#include "placement/workspace.h"
#include "quality/known_values.h"
#include "saving/model_files.h"

namespace hotrow {

/// A saved model on one device, ready to score batches.
class Scorer {
 public:
  static constexpr int64_t kBatchRows = 1024;
  /// A batch ends early once its lists have this many ids, after the multi-hot expansion.
  static constexpr int64_t kBatchListIds = int64_t{1} << 20;

  /// Without a precision in `options` it takes the training's, so that scores repeat.
  Scorer(const Path& model, DeviceOptions options, const RankOptions& memory = {});

  const Manifest& manifest() const { return *saved_.manifest(); }
  const Path& path() const { return saved_.path(); }
  const StartingPoint& saved() const { return saved_; }
  /// The files that it was loaded from. It no longer needs them.
  HeldFiles take_files() { return saved_.take_files(); }
  const Device& device() const { return device_; }
  const IdMap& ids() const { return ids_; }
  const KnownValues& known_values() const { return known_values_; }
  /// Empty if all rows are resident.
  std::string describe_spill() const;
  /// [rows, labels], of a batch whose ids are mapped. Throws for one that is not finite.
  /// `rows_scored` names its row, and is advanced. A batch that is too large for the memory or for
  /// the cache of rows is scored in parts.
  std::vector<float> logits(const Batch& batch, int64_t& rows_scored);

 private:
  void add_logits(const Batch& batch, std::vector<float>& scores);

  Job job_;
  StartingPoint saved_;
  Device device_;
  IdMap ids_;
  KnownValues known_values_{ids_};
  std::unique_ptr<Workspace> work_;
};

}  // namespace hotrow
