// Training and scoring, for the estimators.

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "base/partial_path.h"
#include "data/arrow_status.h"
#include "inputs/table_inputs.h"
#include "options/arguments.h"
#include "python/native/engine_call.h"
#include "serve/export/export.h"
#include "serve/loaded_model.h"
#include "train/train.h"

namespace hotrow::python {
namespace {

using Words = std::vector<std::string>;
/// Capsules of Arrow's C stream interface.
using Streams = std::map<std::string, nb::capsule>;

Frames import_frames(const Streams& streams) {
  Frames frames;
  for (const auto& [name, capsule] : streams) {
    auto* stream = static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
    frames[name] =
        check_read(check_read(arrow::ImportRecordBatchReader(stream), name)->ToTable(), name);
  }
  return frames;
}

template <class Options>
nb::list describe_options(void (*add)(OptionTable&, Options&)) {
  Options options;
  OptionTable table;
  add(table, options);
  nb::list described;
  for (const Option& option : table.options()) {
    described.append(nb::make_tuple(option.name, in_python_terms(option.help), option.value_name,
                                    option.arity == Option::kMany));
  }
  return described;
}

void require_option(const std::string& name) {
  TrainOptions options;
  OptionTable table;
  add_train_options(table, options);
  table.find(name);
}

/// Returns the options as given, with those of a configuration file.
GivenOptions read_options(const Words& arguments, nb::handle screen) {
  TrainOptions options;
  OptionTable table;
  add_train_options(table, options);
  return parse_arguments({}, table, arguments, EngineCall(screen).console()).value();
}

void fit(const Words& arguments, const Streams& streams, const std::optional<Path>& scratch,
         bool has_classes, nb::handle screen, nb::handle callback) {
  EngineCall call(screen);
  Console& console = call.console();
  TrainOptions options;
  OptionTable table;
  add_train_options(table, options);
  options.given = parse_arguments({}, table, arguments, console).value();
  options.data.columns.label_hint = has_classes ? LabelHint::kClasses : LabelHint::kNumbers;
  options.data.frames = import_frames(streams);
  if (options.data.is_random())
    throw OptionError("There is no data. Give fit() a data frame or files.");
  if (scratch) {
    options.output.directory = scratch;
    options.output.is_scratch = true;
  }
  options.output.on_evaluation = [&](const std::string& record) {
    bool stops = false;
    call.ask([&] { stops = nb::cast<bool>(callback(record)); });
    return stops;
  };
  call.run([&] {
    Job alone;
    train(options, alone, console);
  });
}

std::unique_ptr<LoadedModel> load(const Words& arguments, const Streams& streams,
                                  nb::handle screen) {
  EngineCall call(screen);
  ScoringOptions options;
  OptionTable table;
  add_eval_options(table, options);
  parse_arguments({}, table, arguments, call.console());
  options.scorer.frames = import_frames(streams);
  options.scorer.keeps_update_state = true;
  std::unique_ptr<LoadedModel> model;
  call.run([&] {
    model = std::make_unique<LoadedModel>(options);
    for (const std::string& note : model->notes()) call.console().say("Note: {}", note);
  });
  return model;
}

auto predict(LoadedModel& model, const Words& data, const Streams& streams, nb::handle screen) {
  const Frames frames = import_frames(streams);
  EngineCall call(screen);
  std::vector<double> scores;
  call.run([&] { scores = model.predict(table_sources(data, frames), call.console()); });
  return to_array(std::move(scores), model.manifest().model.labels.outputs());
}

std::string evaluate(LoadedModel& model, const Words& data, const Streams& streams,
                     const std::string& weight_column, nb::handle screen) {
  const Frames frames = import_frames(streams);
  EngineCall call(screen);
  Metrics metrics;
  call.run([&] {
    metrics = model.evaluate(table_sources(data, frames), weight_column, call.console());
  });
  return metrics.to_text();
}

nb::capsule recommend(LoadedModel& model, const Words& arguments, const Streams& streams,
                      nb::handle screen) {
  EngineCall call(screen);
  RecommendOptions options;
  OptionTable table;
  add_recommend_options(table, options);
  parse_arguments({}, table, arguments, call.console());
  options.scoring.scorer.frames = import_frames(streams);
  Frame results;
  call.run([&] { results = model.recommend(options, call.console()); });
  auto stream = std::make_unique<ArrowArrayStream>();
  check_built(arrow::ExportRecordBatchReader(std::make_shared<arrow::TableBatchReader>(results),
                                             stream.get()));
  return nb::capsule(stream.release(), "arrow_array_stream", [](void* data) noexcept {
    const std::unique_ptr<ArrowArrayStream> left(static_cast<ArrowArrayStream*>(data));
    if (left->release != nullptr) left->release(left.get());
  });
}

/// Each label's name, its task, and its words or classes.
std::vector<Words> labels_of(const LoadedModel& model) {
  const Labels& labels = model.manifest().model.labels;
  std::vector<Words> all(labels.size());
  for (int64_t i = 0; i < labels.size(); ++i) {
    all[i] = {labels[i].name, name_of(labels[i].label.kind)};
    std::ranges::copy(labels[i].label.words, std::back_inserter(all[i]));
  }
  return all;
}

void save(const LoadedModel& model, const Path& path, bool overwrite, const std::string& estimator,
          nb::handle screen) {
  EngineCall(screen).run([&] { model.save(path, overwrite, estimator); });
}

void export_saved(const Path& model, const Path& output, bool takes_rows, bool external_data,
                  bool overwrite, nb::handle screen) {
  const ExportOptions options{.model = model,
                              .output = output,
                              .onnx_inputs = takes_rows ? OnnxInputs::kRows : OnnxInputs::kColumns,
                              .external_data = external_data,
                              .overwrite = overwrite};
  EngineCall call(screen);
  call.run([&] { export_model(options, call.console()); });
}

Words file_names_of(const LoadedModel& model) {
  Words names;
  for (const auto& [name, file] : model.files()) names.push_back(name);
  return names;
}

nb::bytes file_of(const LoadedModel& model, const std::string& name) {
  const std::string_view text = model.files().at(name).text();
  return nb::bytes(text.data(), text.size());
}

auto table_of(const LoadedModel& model, int64_t number, nb::handle screen) {
  std::vector<float> rows;
  EngineCall(screen).run([&] { rows = model.table(number); });
  return to_array(std::move(rows), model.manifest().model.embedding.dim);
}

struct Scratch {
  explicit Scratch(const Path& parent) : directory(PartialDirectory::temporary(parent)) {}

  std::unique_ptr<PartialDirectory> directory;
};

}  // namespace

void bind_estimator(nb::module_& module) {
  module.def("train_options", [] { return describe_options(add_train_options); })
      .def("eval_options", [] { return describe_options(add_eval_options); })
      .def("require_option", require_option)
      .def("read_options", read_options)
      .def("fit", fit, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("load", load)
      .def("export", export_saved);
  nb::class_<Scratch>(module, "Scratch")
      .def(nb::init<const Path&>())
      .def("path", [](const Scratch& scratch) { return scratch.directory->path(); })
      .def("close", [](Scratch& scratch) { scratch.directory.reset(); });
  nb::class_<LoadedModel>(module, "Model")
      .def("predict", predict)
      .def("evaluate", evaluate)
      .def("recommend", recommend)
      .def("save", save)
      .def("labels", labels_of)
      .def("features", [](const LoadedModel& model) { return model.manifest().schema.sparse; })
      .def("file_names", file_names_of)
      .def("file", file_of)
      .def("table", table_of)
      .def("vocabulary", &LoadedModel::vocabulary);
}

}  // namespace hotrow::python
