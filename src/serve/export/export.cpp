#include "serve/export/export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "base/partial_path.h"
#include "base/text.h"
#include "data/dataset.h"
#include "saved/model_files.h"
#include "serve/export/encoder_files.h"
#include "serve/export/onnx_layers.h"
#include "serve/export/torchrec_file.h"
#include "serve/export/vocabulary_csv.h"

namespace hotrow {
namespace {

namespace fs = std::filesystem;

/// An export's files are named after its output.
struct ExportFile {
  const char* suffix;
  const char* contents;
};
constexpr ExportFile kExternalData{".data", "its weights, which must stay beside it"};
constexpr ExportFile kVocabulary{".vocabulary.csv", "the embedding row of each value"};
constexpr ExportFile kBags{".bags.safetensors",
                           "the bag of embedding rows that each id expands to"};
constexpr ExportFile kStatistics{".statistics.safetensors",
                                 "the id statistics, which follow the numbers in the dense input"};
constexpr ExportFile kItemVectors{".items.parquet", "the vector of each item, for an index"};
constexpr ExportFile kOutput{"", "the model"};
constexpr std::array kExportFiles = {kExternalData, kVocabulary,  kBags,
                                     kStatistics,   kItemVectors, kOutput};

/// Holds an export's files until all are whole, so that old and new ones never mix.
class Staging {
 public:
  Staging(Path output, bool overwrite) : output_(std::move(output)), overwrite_(overwrite) {
    require_free_places();
    try {
      directory_ = partial_.emplace(output_).path();
      make_directory(directory_);
    } catch (const DataError& error) {
      throw Error("{}: cannot be written. {}", output_.native(), error.what());
    }
  }

  Path path(const ExportFile& file) const { return directory_ / final_path(file).filename(); }

  void check_room(double bytes) const {
    const double room = free_disk_bytes(directory_);
    if (bytes <= room) return;
    throw Error(
        "{}: the full embedding tables take {}, but only {} is free. Free some space, or put "
        "--output on a larger disk.",
        output_.native(), format_bytes(bytes), format_bytes(room));
  }

  void commit(Console& console) const {
    const auto turn = wait_for_turn();
    require_free_places();
    // A lone file is replaced in one step. Among several, the old output goes first.
    if (std::distance(fs::directory_iterator(directory_), {}) > 1) fs::remove(output_);
    for (const ExportFile& file : kExportFiles) {
      if (fs::exists(path(file))) {
        fs::rename(path(file), final_path(file));
      } else {
        fs::remove(final_path(file));
      }
    }
    File::open(fs::absolute(output_).parent_path()).sync();
    for (const ExportFile& file : kExportFiles | std::views::reverse) {
      if (!fs::exists(final_path(file))) continue;
      console.say("Wrote {} ({}): {}.", final_path(file).native(),
                  format_bytes(fs::file_size(final_path(file))), file.contents);
    }
  }

 private:
  void require_free_places() const {
    for (const ExportFile& file : kExportFiles) {
      if (fs::is_directory(final_path(file))) {
        throw OptionError("{} is a directory. Choose another --output.", final_path(file).native());
      }
      if (overwrite_ || !fs::exists(final_path(file))) continue;
      throw OptionError("{} already exists. Choose another --output, or add --overwrite.",
                        final_path(file).native());
    }
  }

  /// Two exports to one output must not move their files at once.
  std::unique_ptr<LockFile> wait_for_turn() const {
    for (const Stopwatch waiting; waiting.seconds() < 60;) {
      if (auto lock = LockFile::try_take(output_.native() + ".hotrow-lock")) return lock;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    throw Error("{}: another export has been replacing it for a minute. End that one.",
                output_.native());
  }

  Path final_path(const ExportFile& file) const { return output_.native() + file.suffix; }

  Path output_;
  bool overwrite_;
  std::optional<PartialDirectory> partial_;
  Path directory_;
};

/// Empty for a model that takes ids as a raw log or table has them.
std::string note_on_ids(const Manifest& manifest) {
  if (!manifest.id_form.starts_with("npy") || manifest.id_numbering == kRawNumbering) return "";
  if (manifest.id_numbering.empty()) {
    return "Its ids are those of the binary files that it was trained on. If those were "
           "renumbered, raw ids get wrong scores.";
  }
  return fmt::format(
      "Its ids are those that `hotrow prepare` numbered (id_numbering {} in prepared.json). Raw "
      "ids, or those of another numbering, get wrong scores.",
      quote(manifest.id_numbering));
}

std::vector<std::string> write_onnx(const ExportOptions& options, const ExportedModel& model,
                                    const Staging& staging) {
  const bool takes_rows = options.onnx_inputs == OnnxInputs::kRows;
  OnnxGraph graph;
  add_onnx_layers(graph, model,
                  takes_rows ? add_row_inputs(graph, model) : add_column_inputs(graph, model));
  graph.write(staging.path(kOutput), staging.path(kExternalData), options.external_data);
  std::vector<std::string> notes = graph.renamings();
  if (takes_rows) {
    notes.emplace_back(
        "It takes transformed numbers as `dense`, and embedding row indices as `rows.FEATURE`.");
  } else if (note_on_ids(model.manifest).empty()) {
    notes.emplace_back(
        "It takes raw columns by name, and transforms them and looks them up itself.");
  } else {
    notes.emplace_back("It takes raw counts and prepared ids, by name.");
  }
  if (takes_rows || !model.manifest.columns) return notes;
  if (model.manifest.columns->has_event_data())
    notes.emplace_back(
        "It has no saved histories, user features or item features, so their columns are inputs "
        "too.");
  if (!model.ids)
    notes.emplace_back("The model has no vocabularies, so give a word as its XXH3-64 hash.");
  for (const Column& column : model.manifest.columns->used) {
    if (column.role == Role::kTime)
      notes.push_back(fmt::format("{}: {}.", quote(column.name), describe_time_input(column)));
  }
  return notes;
}

void export_encoder(const ExportOptions& options, const ExportedModel& model,
                    const Staging& staging, Console& console) {
  if (options.output.extension() != ".onnx" || options.onnx_inputs != OnnxInputs::kColumns)
    throw OptionError(
        "A next-item model is exported as ONNX that takes item ids. End --output in .onnx, and "
        "leave out --onnx_inputs.");
  const Scorer scorer(options.model, {.device = {.kind = DeviceKind::kCpu}});
  if (scorer.saved().checksum() != model.checksum)
    throw DataError("{}: the model was replaced during the export. Run it again.",
                    options.model.native());
  ScoringSession session(scorer);
  Recommender recommender(session);
  staging.check_room(8.0 * std::ssize(recommender.item_vectors()));
  OnnxGraph graph;
  add_encoder(graph, model, recommender);
  graph.write(staging.path(kOutput), staging.path(kExternalData), options.external_data);
  write_item_vectors(staging.path(kItemVectors), recommender);
  staging.commit(console);
  for (const std::string& note : graph.renamings()) console.say("{}", note);
  console.say(
      "It takes histories of items, oldest first. The best next items have the highest inner "
      "products with its output.");
}

}  // namespace

void export_model(const ExportOptions& options, Console& console) {
  const bool is_onnx = options.output.extension() == ".onnx";
  if (!is_onnx && options.output.extension() != ".safetensors") {
    throw OptionError("--output is {}. End it in .onnx, or for TorchRec in .safetensors.",
                      quote(options.output.native()));
  }
  if (!is_onnx && (options.external_data || options.onnx_inputs != OnnxInputs::kColumns)) {
    throw OptionError("--onnx_inputs and --external_data need an --output that ends in .onnx.");
  }
  const StartingPoint saved = StartingPoint::of_model(options.model);
  if (!saved.edits().empty()) console.say("Note: {}", saved.edits());
  ExportedModel model(saved);
  const Staging staging(options.output, options.overwrite);
  if (model.config().predicts_next_item()) return export_encoder(options, model, staging, console);

  int64_t rows = 0;
  int64_t bag_ids = 0;
  for (const FeatureConfig& table : model.tables()) {
    const bool has_bags = !is_onnx && table.multi_hot_size > 1;
    rows += table.rows * (has_bags ? 2 : 1);
    bag_ids += has_bags ? table.rows * table.multi_hot_size : 0;
  }
  staging.check_room(4.0 * model.config().embedding.total_rows() * model.dim() + 4.0 * bag_ids);

  std::vector<std::string> notes;
  {
    ProgressBar bar(console, "Exporting", "row");
    model.on_rows_written = [&bar, rows, done = int64_t{0}](int64_t count) mutable {
      done += count;
      if (bar.is_due()) bar.show(done, rows);
    };
    if (is_onnx) {
      notes = write_onnx(options, model, staging);
    } else {
      write_torchrec_file(staging.path(kOutput), model);
      notes = torchrec_notes(model);
    }
    if (bag_ids > 0) write_bag_file(staging.path(kBags), model);
  }
  if (const std::string note = note_on_ids(model.manifest); !note.empty()) notes.push_back(note);
  if (!model.manifest.bag_sizes.empty()) {
    notes.push_back(fmt::format("It was trained on expanded bags, so give it bags of {} ids.",
                                fmt::join(model.manifest.bag_sizes, ",")));
  }
  if (model.ids) write_vocabulary_csv(staging.path(kVocabulary), model);
  if (model.statistics && (!is_onnx || options.onnx_inputs == OnnxInputs::kRows)) {
    saved.files().at(model.manifest.statistics_file).copy_to(staging.path(kStatistics));
    notes.push_back(fmt::format(
        "Its last {} dense inputs are id statistics, which examples/id_statistics.py computes. A "
        "model that was trained with --id_statistics=false needs none.",
        model.statistics->plan.inputs()));
  }
  require_unchanged(saved.files());
  staging.commit(console);
  for (const std::string& note : notes) console.say("{}", note);
}

}  // namespace hotrow
