#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/id_map.h"
#include "dist/job.h"
#include "model/model.h"
#include "saving/manifest.h"

namespace hotrow {

/// Whether `directory` holds nothing but the files of a saved model, whole or damaged.
bool holds_only_a_model(const Path& directory);

/// Writes the model as the directory `directory`, whole or not at all, in place of any that is
/// there. `manifest` brings what the model does not know: its data and `training`.
/// With a `training_state` it is a checkpoint, and has the optimiser's state too. All ranks call
/// it.
void save_model(const Path& directory, const Model& model, Stream& stream, const IdMap& ids,
                Manifest manifest, Job& job, const std::string& training_state = "");

/// What --init_from names: a run's directory, a model's, or a file with some of a model's tensors.
class StartingPoint {
 public:
  /// Checks this part of its files against their checksums.
  explicit StartingPoint(const Path& path, int part = 0, int parts = 1);

  const Path& path() const { return path_; }
  /// Empty for a lone file.
  const std::optional<Manifest>& manifest() const { return manifest_; }
  std::string checksum() const;
  /// The saved model's vocabularies, if it has any.
  std::optional<IdMap> vocabularies() const;

  /// Writes its tensors over those of a model that was initialised with the manifest's seed.
  /// Returns the names of the model's tensors that it does not have.
  std::vector<std::string> load_into(Model& model, Stream& stream) const;
  /// Of a checkpoint.
  void load_optimizer_into(Model& model, Stream& stream) const;

 private:
  Path path_;
  std::optional<Manifest> manifest_;
};

}  // namespace hotrow
