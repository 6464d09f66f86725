#include "cli/export_command.h"

#include "serve/export/export.h"

namespace hotrow {

int run_export(const Call& call) {
  ExportOptions options;
  std::optional<Path> model, output;
  OptionTable table;
  table.path("model", model, "The --output_dir of a run");
  table.path("output", output, "NAME.onnx, or NAME.safetensors for TorchRec");
  table.choice<OnnxInputs>("onnx_inputs", options.onnx_inputs,
                           "Raw columns, or transformed numbers and table rows [columns]");
  table.flag("external_data", options.external_data,
             "Put ONNX weights in a second file, as happens anyway past 2 GiB");
  table.flag("overwrite", options.overwrite, "Replace what is there");
  if (!call.parse(table)) return 0;
  if (!model || !output) {
    throw OptionError("There is no --{}. Try: hotrow export --model run --output model.onnx",
                      model ? "output" : "model");
  }
  options.model = *model;
  options.output = *output;
  export_model(options, call.console);
  return 0;
}

}  // namespace hotrow
