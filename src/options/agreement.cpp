#include "options/agreement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {

void require_agreement(Job& job, const std::map<std::string, std::string>& facts,
                       const char* remedy) {
  std::vector<std::string> own;
  for (const auto& [name, value] : facts) own.insert(own.end(), {name, value});
  const std::vector<std::string> all = job.gather(pack_strings(own), "the ranks' settings");

  std::map<std::string, std::vector<std::string>> values;
  for (size_t rank = 0; rank < all.size(); ++rank) {
    const std::vector<std::string> pairs = unpack_strings(all[rank]);
    for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
      values.try_emplace(pairs[i], all.size(), "not given").first->second[rank] = pairs[i + 1];
    }
  }
  std::string differences;
  for (const auto& [name, by_rank] : values) {
    std::map<std::string, std::vector<int>> holders;
    for (int rank = 0; rank < std::ssize(by_rank); ++rank) holders[by_rank[rank]].push_back(rank);
    if (holders.size() == 1) continue;
    differences += fmt::format("{}{} is", differences.empty() ? "" : "; ", name);
    for (const char* separator = ""; const auto& [value, ranks] : holders) {
      differences +=
          fmt::format("{} {} on {}", std::exchange(separator, " and"), value, list_ranks(ranks));
    }
  }
  if (!differences.empty()) throw OptionError("The ranks differ: {}. {}", differences, remedy);
  job.barrier("the ranks' settings");
}

void require_same_options(Job& job, const GivenOptions& given) {
  // Hosts may mount the same files in different places. The data's sizes are compared instead.
  const std::set<std::string> paths = {"train_data",
                                       "val_data",
                                       "test_data",
                                       "user_data",
                                       "item_data",
                                       "in_memory_binary_criteo_path",
                                       "synthetic_multi_hot_criteo_path",
                                       "binary_path",
                                       "output_dir",
                                       "init_from"};
  const std::set<std::string> local = {"threads",   "cache_dir",      "memory_budget",
                                       "spill_dir", "print_progress", "results_dir"};
  std::map<std::string, std::string> facts = {{"hotrow's version", HOTROW_VERSION}};
  for (const auto& [name, values] : given) {
    if (local.contains(name)) continue;
    facts["--" + name] = paths.contains(name) ? "given" : fmt::format("{}", fmt::join(values, " "));
  }
  require_agreement(job, facts, "Start every rank with the same hotrow and the same options.");
}

}  // namespace hotrow
