#include "cli/export_command.h"

#include "serve/export/export.h"

namespace hotrow {

int run_export(const Call& call) {
  ExportOptions options;
  std::optional<Path> model, output;
  OptionTable table;
  table.path("model", model,
             "The model to export, as the --output_dir of a training run [required]");
  table.path("output", output,
             "The file to write: NAME.onnx for ONNX, or NAME.safetensors for TorchRec [required]");
  table.choice<OnnxInputs>("onnx_inputs", options.onnx_inputs,
                           "What the ONNX model takes as input: the raw columns (columns), or "
                           "transformed numbers and embedding row indices (rows) [columns]");
  table.flag("external_data", options.external_data,
             "Put the ONNX model's weights in a second file. This always happens above 2 GiB");
  table.flag("overwrite", options.overwrite, "Replace the output files if they exist");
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
