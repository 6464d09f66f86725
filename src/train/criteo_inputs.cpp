#include "train/criteo_inputs.h"

#include "data/criteo_text.h"
#include "data/paths.h"
#include "train/host_parsing.h"

namespace hotrow {
namespace {

std::unique_ptr<Dataset> parse_text(const std::vector<Path>& files, const DataOptions& options,
                                    const std::string& split, Job& job, Console& console) {
  if (files.empty()) return nullptr;
  Parsed parsed = parse_once_on_host(job, [&] {
    ProgressBar bar(console, fmt::format("Parsing {} set", split), "MiB");
    ParsedText text =
        parse_criteo_text(files, cache_directory(options), [&](int64_t done, int64_t total) {
          if (bar.is_due()) bar.show(done >> 20, total >> 20);
        });
    Parsed result{.facts = {text.description}};
    result.files.push_back(std::move(text.cache));
    return result;
  });
  return open_parsed_text({std::move(parsed.files[0]), parsed.facts[0]});
}

}  // namespace

Splits open_criteo_splits(const TrainOptions& options, const Settings& /*settings*/, Job& job,
                          Console& console) {
  const DataOptions& data = options.data;
  if (data.npy_directory) {
    return open_criteo_npy(*data.npy_directory, data.npy_layout.value_or(CriteoLayout::kTerabyte));
  }
  // A mistyped validation path is reported before the long parse of the training data.
  const auto train = expand_paths(data.train);
  const auto val = expand_paths(data.val);
  const auto test = expand_paths(data.test);
  return {parse_text(train, data, "train", job, console),
          parse_text(val, data, "val", job, console), parse_text(test, data, "test", job, console)};
}

}  // namespace hotrow
