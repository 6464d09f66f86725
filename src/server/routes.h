#pragma once

#include "server/http_server.h"
#include "server/model_watcher.h"
#include "server/work_queue.h"

namespace hotrow {

/// Finds what a request is for, checks its token, and has it answered.
class Routes final : public HttpService {
 public:
  struct Setup {
    std::string name;   ///< Of the model.
    std::string token;  ///< Empty if none is needed.
    int64_t threads = 1;
    ServerLimits limits;
    ModelWatcher::Tell tell;
  };

  Routes(Setup setup, const HttpServer& server, const ModelWatcher& models, ServerMetrics& metrics)
      : setup_(std::move(setup)),
        server_(server),
        models_(models),
        metrics_(metrics),
        queue_(setup_.threads) {}

  std::optional<HttpResponse> refusal_of(const HttpRequest& request) override;
  void answer(HttpRequest& request, Respond respond) override;
  void count(const HttpRequest& request, unsigned status, double seconds) override;
  void start_draining() override;
  void stop() override { queue_.stop(); }

 private:
  enum class Route;
  Route route_of(std::string_view path) const;
  bool has_token(const HttpRequest& request) const;
  /// It throws nothing.
  HttpResponse response_to(Route route, HttpRequest& request);
  HttpResponse work_out(Route route, HttpRequest& request, ServedModel& model);

  Setup setup_;
  const HttpServer& server_;
  const ModelWatcher& models_;
  ServerMetrics& metrics_;
  std::atomic<bool> is_draining_ = false;
  WorkQueue queue_;
};

}  // namespace hotrow
