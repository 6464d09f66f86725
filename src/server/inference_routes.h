#pragma once

#include "server/served_model.h"

// The Open Inference (KServe V2) REST protocol.

namespace hotrow {

/// The only version that a model has, since the newest one always answers.
constexpr const char* kModelVersion = "1";

/// GET /v2
HttpResponse describe_server();
/// GET /v2/models/NAME
HttpResponse describe_model(const std::string& name, const ServedModel& model);
/// POST /v2/models/NAME/infer
HttpResponse answer_inference(const HttpRequest& request, const std::string& name,
                              ServedModel& model);

}  // namespace hotrow
