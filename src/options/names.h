#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "data/criteo/criteo_npy.h"
#include "embedding/sharding_plan.h"
#include "features/columns.h"
#include "model/config.h"

// How options and saved models spell each choice. Names are in the order of the enumerators.

namespace hotrow {

enum class DeviceKind { kAuto, kCpu, kCuda, kRocm };
enum class Preset { kMlperf, kNvt };
/// How tables are made to fit their memory.
enum class Fit { kAuto, kSpill, kShrink };

constexpr auto names_of(DeviceKind /*any*/) {
  return std::array{"auto", "cpu", "cuda", "rocm"};
}
constexpr auto names_of(Precision /*any*/) {
  return std::array{"fp32", "tf32", "bf16", "fp16"};
}
constexpr auto names_of(OptimizerKind /*any*/) {
  return std::array{"sgd", "adagrad", "rowwise_adagrad", "adam"};
}
constexpr auto names_of(InteractionType /*any*/) {
  return std::array{"original", "dcn", "projection", "deepfm"};
}
constexpr auto names_of(DcnStructure /*any*/) {
  return std::array{"stacked", "parallel"};
}
constexpr auto names_of(Normalization /*any*/) {
  return std::array{"none", "batch", "layer"};
}
constexpr auto names_of(MultiTask /*any*/) {
  return std::array{"shared", "towers", "mmoe", "ple", "esmm"};
}
constexpr auto names_of(Role /*any*/) {
  return std::array{"number", "number_and_id", "time", "category", "list", "label", "vector"};
}
constexpr auto names_of(Source /*any*/) {
  return std::array{"row", "events", "item_data", "user_data"};
}
constexpr auto names_of(Encoder /*any*/) {
  return std::array{"hstu", "sasrec", "two_tower"};
}
constexpr auto names_of(Pooling /*any*/) {
  return std::array{"sum", "mean"};
}
constexpr auto names_of(MultiHotDistribution /*any*/) {
  return std::array{"uniform", "pareto"};
}
constexpr auto names_of(CriteoLayout /*any*/) {
  return std::array{"criteo_1t", "criteo_kaggle"};
}
constexpr auto names_of(Split /*any*/) {
  return std::array{"train", "val", "test"};
}
constexpr auto names_of(Preset /*any*/) {
  return std::array{"mlperf", "nvt"};
}
constexpr auto names_of(Sharding /*any*/) {
  return std::array{"auto", "table", "row", "replicate"};
}
constexpr auto names_of(Fit /*any*/) {
  return std::array{"auto", "spill", "shrink"};
}
constexpr auto names_of(NumberType /*any*/) {
  return std::array{"fp32", "bf16", "fp16"};
}

template <class T>
concept Named = requires(T value) { names_of(value); };

template <Named T>
const char* name_of(T value) {
  return names_of(value).at(static_cast<size_t>(value));
}

template <Named T>
std::optional<T> from_name(std::string_view name) {
  const auto names = names_of(T{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<T>(i);
  }
  return std::nullopt;
}

}  // namespace hotrow
