#pragma once

#include "server/served_model.h"

namespace hotrow {

/// POST /predict
HttpResponse answer_predict(std::string_view body, ServedModel& model);
/// POST /recommend
HttpResponse answer_recommend(std::string_view body, ServedModel& model);

}  // namespace hotrow
