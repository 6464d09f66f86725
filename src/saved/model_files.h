#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dist/job.h"
#include "features/events/event_data.h"
#include "features/statistics/id_statistics.h"
#include "features/updates/id_ledger.h"
#include "model/weights.h"
#include "saved/held_file.h"
#include "saved/manifest.h"

namespace hotrow {

/// What Python's estimator knows beside the model. The manifest does not list it.
constexpr const char* kEstimatorFile = "estimator.json";

/// The directory of the model that `path` names, or of the run's that it names.
Path find_model(const Path& path);

/// Whether `directory` holds nothing but the files of a saved model, whole or damaged.
bool holds_only_a_model(const Path& directory);

/// Whether it is missing, empty or a model alone, even while another save replaces it.
bool is_place_for_a_model(const Path& directory);

/// What some models are saved with.
struct SavedExtras {
  /// With one, it is a checkpoint, and has the optimiser's state too.
  std::string training_state;
  std::optional<HeldFile> id_values;
  const IdStatistics* statistics = nullptr;
  const EventData* events = nullptr;
  const IdLedger* ledger = nullptr;
  bool has_optimizer_state = false;
  /// Each rank calls it with the unfinished directory.
  std::function<void(const Path&)> add_more;
};

/// Writes the model as the directory `directory`, whole or not at all, in place of any that is
/// there. `manifest` brings what the model does not know: its data and `training`. All ranks call
/// it.
void save_model(const Path& directory, const Weights& model, Stream& stream, const IdMap& ids,
                Manifest manifest, Job& job, const SavedExtras& extras = {});

/// What --init_from names: a run's directory, a model's, or a file with some of a model's tensors.
/// It holds the files of one version, whatever is saved under that name meanwhile.
class StartingPoint {
 public:
  /// Checks this part of its files against their checksums.
  explicit StartingPoint(const Path& path, int part = 0, int parts = 1);
  /// What --model names, which is never a lone file.
  /// Without `reads_rows`, only the sizes of the tables' files are checked. The files that only an
  /// update needs are never read, and are held only if it `keeps_update_state`.
  static StartingPoint of_model(const Path& path, bool reads_rows = true,
                                bool keeps_update_state = false);

  const Path& path() const { return path_; }
  /// Empty for a lone file.
  const std::optional<Manifest>& manifest() const { return manifest_; }
  std::string checksum() const;
  /// With the manifest's own, and any kEstimatorFile.
  const HeldFiles& files() const { return files_; }
  /// Lets its directory be replaced or removed. See detached().
  void detach() { files_ = detached(std::move(files_)); }
  /// After this it can only be asked for its path, its manifest and its edits.
  HeldFiles take_files() { return std::exchange(files_, {}); }
  /// Names what was edited in the manifest. Empty if nothing was, or if that cannot be told.
  const std::string& edits() const { return edits_; }
  /// Whether the manifest has the checksums that tell.
  bool shows_edits() const { return shows_edits_; }
  /// The saved model's vocabularies, if it has any.
  std::optional<IdMap> vocabularies() const;
  std::optional<IdStatistics> statistics() const;
  /// Empty for a model that has none. `columns` stand in for its own, and have its side tables'.
  EventData event_data(const Columns* columns = nullptr) const;
  /// For the features of `schema`. Nothing if it was saved without one, or that has been removed.
  std::optional<IdLedger> ledger(const Schema& schema) const;
  bool has_optimizer_state() const;

  /// Writes its tensors over those of a model that was initialised with the manifest's seed.
  /// Returns the names of the model's tensors that it does not have.
  std::vector<std::string> load_into(Weights& model, Stream& stream) const;
  /// The same, for one member of a model that has several.
  void load_into_member(Weights& model, Stream& stream, int64_t member) const;
  /// Does nothing for a model without.
  void load_optimizer_into(Weights& model, Stream& stream) const;

 private:
  StartingPoint() = default;
  enum class UpdateState { kUnopened, kHeld, kChecked };
  void open_model(const Path& path, int part, int parts, bool reads_rows, UpdateState state);

  Path path_;
  std::optional<Manifest> manifest_;
  HeldFiles files_;
  std::string edits_;
  bool shows_edits_ = false;
};

/// All ranks call it, and each copies its share of the files into `directory`.
void copy_model_files(const StartingPoint& model, const Path& directory, const Job& job);

/// The same for a directory that appears whole, in place of any that is there.
void copy_model(const StartingPoint& model, const Path& directory, Job& job);

}  // namespace hotrow
