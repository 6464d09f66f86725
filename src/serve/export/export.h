#pragma once

#include <array>

#include "base/console.h"
#include "base/file.h"

namespace hotrow {

enum class OnnxInputs { kColumns, kRows };

constexpr auto names_of(OnnxInputs /*any*/) {
  return std::array{"columns", "rows"};
}

struct ExportOptions {
  Path model;   ///< A run's directory, or a model's.
  Path output;  ///< Ends in .safetensors or .onnx.
  OnnxInputs onnx_inputs = OnnxInputs::kColumns;
  bool external_data = false;  ///< Even where the model would fit one file.
  bool overwrite = false;
};

/// Writes the output, and beside it the files that belong to it. It appears after them.
void export_model(const ExportOptions& options, Console& console);

}  // namespace hotrow
