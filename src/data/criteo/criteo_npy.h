#pragma once

#include "base/file.h"
#include "data/dataset.h"

namespace hotrow {

enum class CriteoLayout {
  kTerabyte,  ///< day_0 to day_N. The last day is halved into val and test.
  kKaggle,    ///< train. Its second half is also val and test.
};

/// Maps a directory of {stem}_dense.npy, {stem}_sparse.npy and {stem}_labels.npy, as TorchRec's
/// preprocessing writes them. Headers and sizes are checked here; values are checked as they are
/// read, so Dataset::read may throw a DataError. A directory from `hotrow prepare` is split as its
/// record says, whatever `layout` is.
Splits open_criteo_npy(const Path& directory, CriteoLayout layout);

/// The same with {stem}_sparse_multi_hot.npz for the ids, whose bags are already expanded.
Splits open_criteo_npz(const Path& directory, CriteoLayout layout);

/// The path that the three files of a day start with, if `file` is one of them.
std::optional<Path> numpy_stem_of(const Path& file);
/// All rows of that day. `wants_bags` decides where it has both kinds of ids.
std::unique_ptr<Dataset> open_numpy_stem(const Path& stem, bool wants_bags);

}  // namespace hotrow
