#include "server/routes.h"

#include <charconv>
#include <regex>
#include "base/text.h"
#include "server/front_page.h"
#include "server/inference_routes.h"
#include "server/json.h"
#include "server/json_routes.h"

namespace hotrow {

/// The first three take a POST, and score. The next three need no token.
enum class Routes::Route {
  kPredict,
  kRecommend,
  kInfer,
  kLive,
  kReady,
  kModelReady,
  kMetrics,
  kPage,
  kServer,
  kModel,
  kOtherModel,
  kUnknown
};

namespace {

/// A row or a few.
constexpr size_t kSmallRequestBytes = 8 << 10;

/// For the metrics, in the order of Route.
constexpr std::array kRouteNames = {"predict",  "recommend", "infer",   "health",
                                    "health",   "health",    "metrics", "page",
                                    "metadata", "metadata",  "other",   "other"};

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return plain;
}

/// The one that the client reached the server by, if it is safe in a shell.
std::string address_for(const HttpRequest& request, const HttpServer& server) {
  static const std::regex plain(R"([\w.:\[\]-]+)");
  return request.host.size() < 256 && std::regex_match(request.host, plain) ? request.host
                                                                            : server.address();
}

}  // namespace

Routes::Route Routes::route_of(std::string_view path) const {
  static constexpr std::array<std::pair<std::string_view, Route>, 9> kPaths = {
      {{"/predict", Route::kPredict},
       {"/recommend", Route::kRecommend},
       {"/v2/health/live", Route::kLive},
       {"/v2/health/ready", Route::kReady},
       {"/health", Route::kLive},
       {"/ready", Route::kReady},
       {"/metrics", Route::kMetrics},
       {"", Route::kPage},
       {"/v2", Route::kServer}}};
  const auto take = [&](std::string_view start) {
    if (!path.starts_with(start)) return false;
    path.remove_prefix(start.size());
    return true;
  };
  if (path.ends_with('/')) path.remove_suffix(1);
  for (const auto& [known, route] : kPaths) {
    if (path == known) return route;
  }
  if (!take("/v2/models/")) return Route::kUnknown;
  const std::string_view name = path.substr(0, path.find('/'));
  take(name);
  if (percent_decoded(name) != setup_.name || (take("/versions/") && !take(kModelVersion)))
    return Route::kOtherModel;
  if (path == "/infer") return Route::kInfer;
  if (path == "/ready") return Route::kModelReady;
  return path.empty() ? Route::kModel : Route::kUnknown;
}

bool Routes::has_token(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(request.authorization.substr(0, kScheme.size())) != kScheme) return false;
  const std::string_view given =
      trimmed(std::string_view(request.authorization).substr(kScheme.size()));
  // Its time does not tell how much of a guess was right.
  size_t differences = given.size() ^ setup_.token.size();
  for (size_t i = 0; i < given.size(); ++i)
    differences |= static_cast<uint8_t>(given[i] ^ setup_.token[i % setup_.token.size()]);
  return differences == 0;
}

std::optional<HttpResponse> Routes::refusal_of(const HttpRequest& request) {
  const Route route = route_of(request.path);
  const bool is_health = route >= Route::kLive && route <= Route::kModelReady;
  if (!setup_.token.empty() && !is_health && !has_token(request))
    return HttpResponse::error(
        401, "This server needs its token. Send the header Authorization: Bearer TOKEN.");
  if (route == Route::kOtherModel) {
    return HttpResponse::error(
        404, fmt::format("There is no such model. This server has {}, in version {}.",
                         quote(setup_.name), kModelVersion));
  }
  if (route == Route::kUnknown)
    return HttpResponse::error(
        404, fmt::format("There is no route {}. GET / shows what this server takes.",
                         quote(request.path)));
  const bool scores = route <= Route::kInfer;
  if (scores ? request.method == "POST" : request.method == "GET" || request.method == "HEAD")
    return std::nullopt;
  HttpResponse refusal =
      HttpResponse::error(405, fmt::format("{} takes {}. GET / shows a request to copy.",
                                           quote(request.path), scores ? "POST" : "GET"));
  refusal.headers.emplace_back("Allow", scores ? "POST" : "GET, HEAD");
  return refusal;
}

void Routes::answer(HttpRequest& request, Respond respond) {
  const Route route = route_of(request.path);
  // Health and metrics must not wait behind the scoring.
  if (route > Route::kInfer) return respond(response_to(route, request));
  const bool is_small =
      request.body.size() <= kSmallRequestBytes && request.content_encoding.empty();
  queue_.add(
      [this, route, &request, respond = std::move(respond)](double waited) {
        if (waited <= setup_.limits.wait_seconds) return respond(response_to(route, request));
        respond(HttpResponse::error(503,
                                    fmt::format("The server is overloaded: the request waited over "
                                                "{:g} s. Try again, or add --threads or servers.",
                                                setup_.limits.wait_seconds)));
      },
      is_small);
}

HttpResponse Routes::response_to(Route route, HttpRequest& request) {
  try {
    const std::shared_ptr<ServedModel> model = models_.current();
    HttpResponse response = work_out(route, request, *model);
    if (route <= Route::kInfer) response.headers.emplace_back("Hotrow-Model", model->checksum());
    return response;
  } catch (const HttpError& error) {
    return HttpResponse::error(error.status, error.what());
  } catch (const DataError& error) {
    return HttpResponse::error(400, error.what());
  } catch (const std::exception& error) {
    setup_.tell(fmt::format("Warning: a request failed: {}", error.what()));
    return HttpResponse::error(500, error.what());
  }
}

HttpResponse Routes::work_out(Route route, HttpRequest& request, ServedModel& model) {
  if (route <= Route::kInfer) unpack_body(request, setup_.limits.body_bytes);
  if (is_draining_ && (route == Route::kReady || route == Route::kModelReady))
    throw HttpError(503, "The server is stopping.");
  switch (route) {
    case Route::kPredict:
      return answer_predict(request.body, model);
    case Route::kRecommend:
      return answer_recommend(request.body, model);
    case Route::kInfer:
      return answer_inference(request, setup_.name, model);
    case Route::kLive:
      return {R"({"live":true})"};
    case Route::kReady:
      return {R"({"ready":true})"};
    case Route::kModelReady:
      return {fmt::format(R"({{"name":{},"ready":true}})", json_text(setup_.name))};
    case Route::kMetrics:
      return {
          metrics_.text({model.checksum(), model.age(), server_.connections(), queue_.waiting()}),
          "text/plain; version=0.0.4; charset=utf-8"};
    case Route::kPage:
      return front_page(setup_.name, address_for(request, server_), !setup_.token.empty(), model);
    case Route::kServer:
      return describe_server();
    default:
      return describe_model(setup_.name, model);
  }
}

void Routes::count(const HttpRequest& request, unsigned status, double seconds) {
  const Route route = request.path.empty() ? Route::kUnknown : route_of(request.path);
  metrics_.count_request(kRouteNames.at(static_cast<size_t>(route)), status, seconds);
}

void Routes::start_draining() {
  is_draining_ = true;
  setup_.tell("Stopping once the requests that have begun are answered.");
}

}  // namespace hotrow
