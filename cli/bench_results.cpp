#include "cli/bench_results.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <regex>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr std::string_view kKnownColumns =
    "Time Stamp,Num. Nodes,Batch Size,Recommendations/s (mean),Recommendations/s (std/mean)";
constexpr std::string_view kOwnColumn = ",Recommendations/s (all ranks)";
constexpr size_t kReadingsKept = 20;

/// The last ones but for the closing one, which is the mean of the whole epoch.
std::vector<double> steps_per_second(const Path& log) {
  const std::regex bar(R"(^Epoch .*?\b(\d+\.\d+)(it/s|s/it)\b)");
  std::vector<double> readings;
  std::ifstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    std::smatch match;
    if (!line.starts_with("Epoch ") || !std::regex_search(line, match, bar)) continue;
    const double number = std::stod(match[1]);
    readings.push_back(match[2] == "it/s" ? number : 1 / number);
    if (readings.size() > kReadingsKept) readings.erase(readings.begin());
  }
  if (readings.size() > 1) readings.pop_back();
  return readings;
}

/// What the file already has.
struct EarlierResults {
  std::string missing;  ///< Before a new row: the header, or the end of the last line.
  bool has_own_column = true;
  std::string empty_cells;  ///< For the columns that the user has added.
};

EarlierResults read_earlier_results(const Path& path) {
  const std::string whole_header = fmt::format("{}{}", kKnownColumns, kOwnColumn);
  if (!std::filesystem::exists(path) || std::filesystem::is_empty(path))
    return {whole_header + "\r\n"};
  const MappedFile file(File::open(path));
  const std::string_view text = file.text();
  // A spreadsheet may add a byte-order mark and quotes.
  const std::string header = absl::StrReplaceAll(
      std::string(text.substr(0, std::min<size_t>(text.find_first_of("\r\n"), 1000))),
      {{std::string(kByteOrderMark), ""}, {"\"", ""}});
  for (const std::string_view ours : {std::string_view(whole_header), kKnownColumns}) {
    if (!(header + ",").starts_with(fmt::format("{},", ours))) continue;
    return {text.ends_with('\n') || text.ends_with('\r') ? "" : "\r\n", ours == whole_header,
            std::string(std::ranges::count(header.substr(ours.size()), ','), ',')};
  }
  throw DataError(
      "{}: line 1 is {}, and not this benchmark's columns with commas between them. Move the "
      "file, or choose another --results_dir.",
      path.native(), quote(header));
}

File open_to_append(const Path& path) {
  return File::extend(path, std::numeric_limits<int64_t>::max());
}

}  // namespace

BenchResults::BenchResults(Path path) : path_(std::move(path)) {
  read_earlier_results(path_);
  if (std::filesystem::exists(path_)) open_to_append(path_);
}

void BenchResults::append(const Row& row, const Path& log, Console& console) const {
  const std::vector<double> readings = steps_per_second(log);
  double mean = 0;
  double variance = 0;
  for (const double reading : readings) mean += reading / readings.size();
  for (const double reading : readings) variance += std::pow(reading - mean, 2) / readings.size();
  const EarlierResults earlier = read_earlier_results(path_);
  open_to_append(path_).append(
      fmt::format("{}{},{},{},{:.2f},{:.2f}{}{}\r\n", earlier.missing, row.time_stamp, row.hosts,
                  row.batch_size, mean * row.batch_size, std::sqrt(variance) / mean,
                  earlier.has_own_column ? fmt::format(",{:.2f}", row.samples_per_second) : "",
                  earlier.empty_cells));
  console.say("Added a row to {}: {} recommendations/s for one rank, and {} for all together.",
              path_.native(), format_count(std::llround(mean * row.batch_size)),
              format_count(std::llround(row.samples_per_second)));
  if (!earlier.has_own_column)
    console.say("Note: that file has no column for all ranks. A new one gets it.");
}

}  // namespace hotrow
