#pragma once

#include <functional>
#include <memory>
#include "server/http.h"

namespace hotrow {

/// What answers an HttpServer's requests. Several threads call it at once.
class HttpService {
 public:
  using Respond = std::function<void(HttpResponse)>;

  virtual ~HttpService() = default;
  /// From the header alone, so that no body is read in vain.
  virtual std::optional<HttpResponse> refusal_of(const HttpRequest& request) = 0;
  /// It must not block. It calls `respond` once, from any thread, and may use `request` until then.
  virtual void answer(HttpRequest& request, Respond respond) = 0;
  /// Of every answer, the server's own refusals included.
  virtual void count(const HttpRequest& request, unsigned status, double seconds) = 0;
  virtual void start_draining() = 0;
  /// After this it calls no `respond`.
  virtual void stop() = 0;
};

/// HTTP/1.1 within some limits.
class HttpServer {
 public:
  /// Listens at once, or throws. Port 0 takes any that is free.
  HttpServer(const std::string& host, int64_t port, const ServerLimits& limits);
  ~HttpServer();

  /// Such as "127.0.0.1:8000".
  std::string address() const;
  bool is_loopback() const;
  /// Fewer than the limits' if the system allows no more.
  int64_t most_connections() const;
  int64_t connections() const;

  /// Serves until SIGTERM or SIGINT, and then until the requests that have begun are answered.
  /// `on_ready` comes once those signals are caught.
  void run(HttpService& service, int64_t threads, const std::function<void()>& on_ready);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hotrow
