#include "inputs/criteo_form.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "data/criteo/criteo.h"

namespace hotrow {
namespace {

/// Empty where it is not known.
std::string numbering_of(const std::string& id_form, const std::string& recorded) {
  return id_form == "text" ? kRawNumbering : recorded;
}

std::string describe_numbering(const std::string& numbering) {
  if (numbering == kRawNumbering) return "raw ids";
  return fmt::format("ids that `hotrow prepare` renumbered (id_numbering {})", quote(numbering));
}

std::string describe_bags(const std::vector<int64_t>& sizes) {
  if (sizes.empty()) return "one id for each feature";
  return fmt::format("bags expanded to {} ids", fmt::join(sizes, ","));
}

std::string numbered_remedy(const Manifest& saved) {
  const std::string own = "a split of the data that it was trained on";
  if (!saved.id_values_file.empty()) return own + ". `predict` and `eval` take raw logs too";
  if (!saved.checkpoint_file.empty())
    return own +
           ". A checkpoint leaves out the numbering that scores raw logs: use the run's model";
  return own +
         ". A model scores raw logs only if its data had id_values.safetensors, which `hotrow "
         "prepare --overwrite` adds";
}

void note_other_id_form(const Manifest& saved, const std::string& form, Console& console) {
  if (!saved.id_form.empty() && saved.id_form != form) {
    console.say(
        "Note: the model's ids came from {} data, and these come from {}. One value may get "
        "another row now, which lowers the AUC: an empty id, for one, is 0 in prepared data. Give "
        "data in the model's form.",
        saved.id_form, form);
  }
}

}  // namespace

std::string criteo_misfit(const Manifest& saved, const CriteoForm& form) {
  const std::string trained = numbering_of(saved.id_form, saved.id_numbering);
  const std::string given = numbering_of(form.id_form, form.id_numbering);
  if (!trained.empty() && !given.empty() && trained != given) {
    return fmt::format(
        "the model was trained on {}, but this data has {}, so its ids would get the rows of other "
        "values. Give {}.",
        describe_numbering(trained), describe_numbering(given),
        trained == kRawNumbering ? "data with raw ids" : numbered_remedy(saved));
  }
  if (saved.bag_sizes == form.bag_sizes) return "";
  return fmt::format(
      "the model's manifest has data with {}, but this data has {}. Give data with the model's "
      "bags.",
      describe_bags(saved.bag_sizes), describe_bags(form.bag_sizes));
}

void note_other_criteo_form(const Manifest& saved, const CriteoForm& form, Console& console) {
  note_other_id_form(saved, form.id_form, console);
  const std::string trained = numbering_of(saved.id_form, saved.id_numbering);
  const std::string given = numbering_of(form.id_form, form.id_numbering);
  if (saved.id_form == form.id_form && trained.empty() != given.empty()) {
    console.say(
        "Note: {} no record of how the ids were numbered, so that cannot be checked. The scores "
        "are sound only if the model's data and this were numbered together, or not at all.",
        trained.empty() ? "the model has" : "this data has");
  }
  if (saved.dense_transform != form.dense_transform) {
    console.say("Note: the model's dense transform was {}, and this data's is {}.",
                quote(saved.dense_transform), quote(form.dense_transform));
  }
}

std::vector<int64_t> bag_sizes_of(const Dataset& data) {
  std::vector<int64_t> sizes(kCriteoSparse);
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    sizes[feature] = data.bag_lengths(feature).longest;
  }
  return sizes;
}

CriteoForm CriteoForm::of_text_for(const Manifest& saved) {
  return saved.id_values_file.empty() ? CriteoForm{}
                                      : CriteoForm{saved.id_form, saved.id_numbering};
}

CriteoForm CriteoForm::of(const Dataset& data) {
  CriteoForm form{data.id_form(), data.id_numbering(), data.dense_transform(), bag_sizes_of(data)};
  if (std::ranges::max(form.bag_sizes) == 1) form.bag_sizes.clear();
  return form;
}

}  // namespace hotrow
