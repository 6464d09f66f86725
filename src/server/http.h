#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "base/error.h"

namespace hotrow {
/// What bounds a server's memory and its clients' waiting. docs/guides/serving.md states them.
struct ServerLimits {
  static constexpr int64_t kHeaderBytes = 16 << 10;
  static constexpr int64_t kNesting = 8;

  int64_t body_bytes = 8 << 20;  ///< Both as it is sent and unpacked.
  int64_t rows = 10'000;
  int64_t connections = 1024;
  double idle_seconds = 30;  ///< For each of a request's header, its body and its answer.
  double wait_seconds = 1;   ///< For a thread to score it.

  /// Of one request, and of its answer.
  int64_t values() const { return std::max<int64_t>(body_bytes / 8, 1 << 20); }
  /// Of all large bodies and answers that are held at once.
  int64_t held_bytes() const { return 16 * body_bytes; }
};

struct HttpRequest {
  std::string method;
  std::string path;  ///< Still percent-encoded, and without a query.
  std::string authorization, content_encoding, host;
  std::optional<std::string> json_bytes;  ///< Inference-Header-Content-Length.
  std::string body;
};

struct HttpResponse {
  std::string body;
  std::string content_type = "application/json";
  unsigned status = 200;
  std::vector<std::pair<std::string, std::string>> headers;

  /// {"error": message}
  static HttpResponse error(unsigned status, std::string_view message);
};

/// A bad request that has another status than the 400 of any other DataError.
class HttpError : public DataError {
 public:
  template <class... Args>
  HttpError(unsigned code, fmt::format_string<Args...> format, Args&&... args)
      : DataError(format, std::forward<Args>(args)...), status(code) {}

  unsigned status;
};

/// Undoes its Content-Encoding, into no more than `most_bytes`.
void unpack_body(HttpRequest& request, int64_t most_bytes);

}  // namespace hotrow
