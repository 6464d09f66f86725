#pragma once

#include "server/json.h"

namespace hotrow {

/// A request of the Open Inference protocol, with Triton's binary tensors. Its values point into
/// the body, which must outlive it.
class InferenceRequest {
 public:
  struct Tensor {
    std::string_view name;
    int64_t rows = 1, width = 1;
    std::vector<CellValue> values;  ///< [rows, width]
  };
  struct Output {
    std::string_view name;
    bool is_binary = false;
  };

  /// `json_bytes` is the header Inference-Header-Content-Length. Throws a DataError.
  InferenceRequest(std::string_view body, const std::optional<std::string>& json_bytes,
                   const ServerLimits& limits);

  std::optional<std::string_view> id;
  std::vector<Tensor> inputs;
  std::vector<Output> outputs;  ///< None asks for all.
  bool has_binary_outputs = false;

 private:
  void read_input(const JsonElement& entry, const ServerLimits& limits);

  std::string_view binary_;  ///< What has not been read of it.
  JsonBody json_;
};

}  // namespace hotrow
