#pragma once

#include "server/served_model.h"

namespace hotrow {

/// GET /: the model's columns, and a request to copy that goes to `address`.
HttpResponse front_page(const std::string& name, const std::string& address, bool needs_token,
                        const ServedModel& model);

}  // namespace hotrow
