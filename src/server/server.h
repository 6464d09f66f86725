#pragma once

#include "serve/scoring.h"
#include "server/http.h"

// `hotrow serve`. docs/guides/serving.md describes its options and its routes.

namespace hotrow {

struct ServerOptions {
  ScoringOptions scoring;
  std::string host = "127.0.0.1";
  int64_t port = 8000;
  std::string name;
  std::optional<Path> token_file;
  ServerLimits limits;
};

void add_server_options(OptionTable& table, ServerOptions& options);

/// Returns once a signal has come, and the requests that had begun are answered.
void serve(const ServerOptions& options, Console& console);

}  // namespace hotrow
