#pragma once

#include "base/console.h"
#include "data/dataset.h"
#include "saved/manifest.h"

namespace hotrow {

std::vector<int64_t> bag_sizes_of(const Dataset& data);

/// How Criteo's rows are written. A model gives sound scores only to rows like its own.
struct CriteoForm {
  std::string id_form = "text";
  std::string id_numbering;
  std::string dense_transform = kLogPlusThree;
  std::vector<int64_t> bag_sizes;  ///< Empty for one id in every bag.

  static CriteoForm of(const Dataset& data);
  /// Of raw text, once the model has given its ids their numbers, if it can.
  static CriteoForm of_text_for(const Manifest& saved);
};

/// Why a model of Criteo's rows cannot score data of this form, with the remedy. Empty if it can.
std::string criteo_misfit(const Manifest& saved, const CriteoForm& form);
/// Says what else in the form may not suit the model.
void note_other_criteo_form(const Manifest& saved, const CriteoForm& form, Console& console);

}  // namespace hotrow
