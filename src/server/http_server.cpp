#include "server/http_server.h"

#include <absl/cleanup/cleanup.h>
#include <sys/resource.h>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <deque>
#include <list>
#include <thread>
#include <utility>
#include "base/stopwatch.h"
#include "base/text.h"

namespace hotrow {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;
// Asio's default executor can be of any type, and costs an indirection in every step.
using Executor = asio::io_context::executor_type;
template <class Result>
using Task = asio::awaitable<Result, Executor>;
using Socket = Tcp::socket::rebind_executor<Executor>::other;
using Timer = asio::steady_timer::rebind_executor<Executor>::other;
constexpr asio::use_awaitable_t<Executor> kAwait;

constexpr std::chrono::milliseconds kSweepInterval{100};
/// A body or an answer up to this size is bounded by the number of connections alone.
constexpr int64_t kSmallBytes = 64 << 10;
/// After a signal, a request may already be on its way over a connection that looks idle.
constexpr double kSecondsOfGrace = 0.5;
constexpr double kMostSecondsToDrain = 20;
/// A client that is still sending would get a reset in place of its answer.
constexpr double kSecondsToLinger = 2;
/// Beyond the limit, this many connections at once are told why they are closed.
constexpr int64_t kMostRefused = 64;

Clock::time_point in_seconds(double seconds) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(
                            std::chrono::duration<double>(std::min(seconds, 1e9)));
}

auto into(ErrorCode& error) {
  return asio::redirect_error(kAwait, error);
}

/// What all connections share.
struct Shared {
  ServerLimits limits;
  HttpService* service = nullptr;
  std::atomic<int64_t> connections = 0, refused = 0, held_bytes = 0;
  std::atomic<bool> is_draining = false;
};

class Connection {
 public:
  Connection(Socket socket, Shared& shared)
      : socket_(std::move(socket)), answered_(socket_.get_executor()), shared_(shared) {}
  Connection(const Connection&) = delete;
  ~Connection() { hold(0); }

  Task<void> serve() {
    ErrorCode ignored;
    std::ignore = socket_.set_option(Tcp::no_delay(true), ignored);
    buffer_.reserve(4096);
    for (bool goes_on = true; goes_on;) goes_on = co_await serve_request();
  }

  Task<void> turn_away() {
    response_ =
        HttpResponse::error(503, fmt::format("The server has {} connections, which is its limit. "
                                             "Try again, or raise --max_connections.",
                                             shared_.limits.connections));
    co_await send_response(false);
    co_await linger();
  }

  /// Ends any reading or writing that has taken too long.
  void check_deadline(Clock::time_point now, bool closes_idle) {
    const bool is_idle = parser_ && !parser_->got_some() && buffer_.size() == 0;
    ErrorCode ignored;
    if (now > deadline_ || (closes_idle && is_idle)) std::ignore = socket_.cancel(ignored);
  }

 private:
  /// Counts a large body or answer. False if that is more than the server may hold.
  bool hold(int64_t bytes) {
    if (bytes <= kSmallBytes) bytes = 0;
    if (bytes == held_) return true;
    return (shared_.held_bytes += bytes - std::exchange(held_, bytes)) <=
           shared_.limits.held_bytes();
  }

  /// Returns whether the connection can take another.
  Task<bool> serve_request() {
    Parser& parser = parser_.emplace();
    parser.header_limit(ServerLimits::kHeaderBytes);
    parser.body_limit(shared_.limits.body_bytes);
    request_ = {};
    response_.reset();
    deadline_ = in_seconds(shared_.limits.idle_seconds);
    ErrorCode error;
    co_await http::async_read_header(socket_, buffer_, parser, into(error));
    since_ = Stopwatch();
    if (error && !parser.got_some()) co_return false;
    copy_header();
    if (!error) response_ = shared_.service->refusal_of(request_);
    if (!error && !response_ && !parser.is_done()) error = co_await read_body();
    if (error) response_ = refusal_for(error);
    if (error && !response_) co_return false;
    const bool is_whole = !error && parser.is_done();
    if (!response_) co_await wait_for_answer();
    const bool stays = is_whole && parser.keep_alive() && !shared_.is_draining;
    const bool is_sent = co_await send_response(stays);
    if (is_sent && !is_whole) co_await linger();
    co_return is_sent&& stays;
  }

  void copy_header() {
    const auto& header = parser_->get();
    const auto target = header.target();
    request_.method = std::string(header.method_string());
    request_.path = std::string(target.substr(0, target.find('?')));
    request_.authorization = std::string(header[http::field::authorization]);
    request_.content_encoding = std::string(header[http::field::content_encoding]);
    request_.host = std::string(header[http::field::host]);
    if (const auto length = header.find("Inference-Header-Content-Length"); length != header.end())
      request_.json_bytes = std::string(length->value());
  }

  Task<ErrorCode> read_body() {
    ErrorCode error;
    deadline_ = in_seconds(shared_.limits.idle_seconds);
    if (boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(socket_, asio::buffer(kContinue.data(), kContinue.size()),
                                 into(error));
    }
    parser_->eager(true);
    // A small body has come with its header, and needs no turn of the loop.
    if (!error && parser_->content_length() && buffer_.size() > 0)
      buffer_.consume(parser_->put(buffer_.data(), error));
    if (parser_->content_length().value_or(kSmallBytes) > 4096) buffer_.reserve(kSmallBytes);
    while (!error && !parser_->is_done()) {
      co_await http::async_read_some(socket_, buffer_, *parser_, into(error));
      if (!hold(std::ssize(parser_->get().body()))) error = asio::error::no_buffer_space;
    }
    request_.body = std::move(parser_->get().body());
    co_return error;
  }

  /// Nothing if the client has gone.
  std::optional<HttpResponse> refusal_for(const ErrorCode& error) const {
    const ServerLimits& limits = shared_.limits;
    if (error == asio::error::operation_aborted) {
      return HttpResponse::error(
          408,
          fmt::format(
              "The request did not arrive within {:g} s. Send it sooner, or raise --idle_timeout.",
              limits.idle_seconds));
    }
    if (error == asio::error::no_buffer_space)
      return HttpResponse::error(
          503, "The server holds too many large requests. Try again, or send smaller ones.");
    if (error == http::error::body_limit) {
      return HttpResponse::error(
          413, fmt::format("The body has more than {}. Send fewer rows, or raise --max_body.",
                           format_bytes(limits.body_bytes)));
    }
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return HttpResponse::error(431, fmt::format("The header has more than {}. Shorten it.",
                                                  format_bytes(ServerLimits::kHeaderBytes)));
    }
    if (error.category() != make_error_code(http::error::bad_method).category() ||
        error == http::error::partial_message)
      return std::nullopt;
    return HttpResponse::error(
        400,
        fmt::format("This is not plain HTTP/1.1: {}. Use http:// and no TLS.", error.message()));
  }

  Task<void> wait_for_answer() {
    deadline_ = Clock::time_point::max();
    answered_.expires_at(deadline_);
    shared_.service->answer(request_,
                            [this, executor = socket_.get_executor()](HttpResponse response) {
                              asio::dispatch(executor, [this, own = std::move(response)]() mutable {
                                response_ = std::move(own);
                                answered_.cancel();
                              });
                            });
    ErrorCode cancelled;
    if (!response_) co_await answered_.async_wait(into(cancelled));
  }

  Task<bool> send_response(bool stays_open) {
    std::string().swap(request_.body);
    if (!hold(std::ssize(response_->body))) response_ = refusal_for(asio::error::no_buffer_space);
    http::response<http::string_body> message;
    message.result(response_->status);
    message.version(parser_ && parser_->get().version() == 10 ? 10 : 11);
    message.keep_alive(stays_open);
    message.set(http::field::content_type, response_->content_type);
    message.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response_->headers) message.set(name, value);
    message.content_length(response_->body.size());
    if (request_.method != "HEAD") message.body() = std::move(response_->body);
    shared_.service->count(request_, response_->status, since_.seconds());
    deadline_ = in_seconds(shared_.limits.idle_seconds);
    ErrorCode error;
    co_await http::async_write(socket_, message, into(error));
    hold(0);
    co_return !error;
  }

  Task<void> linger() {
    ErrorCode error;
    std::ignore = socket_.shutdown(Socket::shutdown_send, error);
    deadline_ = in_seconds(kSecondsToLinger);
    buffer_.clear();
    while (!error && Clock::now() < deadline_)
      co_await socket_.async_read_some(buffer_.prepare(kSmallBytes), into(error));
  }

  Socket socket_;
  Timer answered_;
  Shared& shared_;
  boost::beast::flat_buffer buffer_{2 * kSmallBytes};
  std::optional<Parser> parser_;
  HttpRequest request_;
  std::optional<HttpResponse> response_;
  Stopwatch since_;
  Clock::time_point deadline_ = Clock::time_point::max();
  int64_t held_ = 0;
};

/// One thread's connections.
struct Loop {
  Task<void> keep(Socket socket, Shared& shared, bool is_refused) {
    Connection connection(std::move(socket), shared);
    const auto place = connections.insert(connections.end(), &connection);
    const absl::Cleanup end = [this, place,
                               &count = is_refused ? shared.refused : shared.connections] {
      connections.erase(place);
      --count;
    };
    if (is_refused) {
      co_await connection.turn_away();
    } else {
      co_await connection.serve();
    }
  }

  /// One timer for all costs less than one for each read and write.
  Task<void> sweep(const Shared& shared) {
    Timer timer(context);
    for (Stopwatch draining;;) {
      timer.expires_after(kSweepInterval);
      co_await timer.async_wait(kAwait);
      if (!shared.is_draining) draining = Stopwatch();
      const Clock::time_point now = Clock::now();
      const bool closes_idle = draining.seconds() > kSecondsOfGrace;
      for (Connection* connection : connections) connection->check_deadline(now, closes_idle);
    }
  }

  std::list<Connection*> connections;
  asio::io_context context{1};
};

/// Raises the process's limit as far as it may.
int64_t connections_allowed(int64_t wanted) {
  constexpr int64_t kOtherFiles = 64 + kMostRefused;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::clamp<rlim_t>(wanted + kOtherFiles, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  return std::max<int64_t>(
      static_cast<int64_t>(std::min<rlim_t>(files.rlim_cur, wanted + kOtherFiles)) - kOtherFiles,
      1);
}

}  // namespace

struct HttpServer::State {
  Loop& next_loop() { return loops[accepted++ % loops.size()]; }

  void admit(Socket socket, Loop& loop) {
    const bool is_refused = shared.connections >= shared.limits.connections;
    if (is_refused && shared.refused >= kMostRefused) return;
    ++(is_refused ? shared.refused : shared.connections);
    asio::co_spawn(loop.context, loop.keep(std::move(socket), shared, is_refused), asio::detached);
  }

  Task<void> accept() {
    Timer pause(loops.front().context);
    while (acceptor.is_open()) {
      Loop& loop = next_loop();
      Socket socket(loop.context);
      ErrorCode error;
      co_await acceptor.async_accept(socket, into(error));
      if (!error) {
        admit(std::move(socket), loop);
        continue;
      }
      // Such as too many open files, which may pass.
      pause.expires_after(std::chrono::milliseconds(10));
      co_await pause.async_wait(into(error));
    }
  }

  Task<void> drain_on(asio::signal_set& signals) {
    co_await signals.async_wait(kAwait);
    // Another signal ends the process at once.
    signals.clear();
    shared.is_draining = true;
    shared.service->start_draining();
    // The system has already let these in.
    ErrorCode error;
    std::ignore = acceptor.non_blocking(true, error);
    while (!error) {
      Loop& loop = next_loop();
      Socket socket(loop.context);
      std::ignore = acceptor.accept(socket, error);
      if (!error) admit(std::move(socket), loop);
    }
    std::ignore = acceptor.close(error);
    Timer timer(loops.front().context);
    const Stopwatch draining;
    do {
      timer.expires_after(std::chrono::milliseconds(10));
      co_await timer.async_wait(kAwait);
    } while (shared.connections > 0 && draining.seconds() < kMostSecondsToDrain);
    for (Loop& loop : loops) loop.context.stop();
  }

  Shared shared;
  std::deque<Loop> loops{1};
  Tcp::acceptor acceptor{loops.front().context};
  Tcp::endpoint endpoint;
  size_t accepted = 0;
};

HttpServer::HttpServer(const std::string& host, int64_t port, const ServerLimits& limits)
    : state_(std::make_unique<State>()) {
  state_->shared.limits = limits;
  state_->shared.limits.connections = connections_allowed(limits.connections);
  try {
    const auto found = Tcp::resolver(state_->acceptor.get_executor())
                           .resolve(host, std::to_string(port), Tcp::resolver::numeric_service);
    // Of localhost's two addresses, more clients try this one.
    const auto first = std::find_if(found.begin(), found.end(), [](const auto& entry) {
      return entry.endpoint().address().is_v4();
    });
    state_->acceptor = {state_->loops.front().context,
                        (first == found.end() ? found.begin() : first)->endpoint()};
    state_->endpoint = state_->acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    throw Error(
        "Cannot listen on port {} of {}: {}. Choose another --port, or a --host that is an address "
        "of this machine.",
        port, quote(host), error.code().message());
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::address() const {
  const asio::ip::address host = state_->endpoint.address();
  return (host.is_v6() ? '[' + host.to_string() + "]:" : host.to_string() + ':') +
         std::to_string(state_->endpoint.port());
}

bool HttpServer::is_loopback() const {
  return state_->endpoint.address().is_loopback();
}

int64_t HttpServer::most_connections() const {
  return state_->shared.limits.connections;
}

int64_t HttpServer::connections() const {
  return state_->shared.connections;
}

void HttpServer::run(HttpService& service, int64_t threads, const std::function<void()>& on_ready) {
  State& state = *state_;
  state.shared.service = &service;
  while (std::ssize(state.loops) < threads) state.loops.emplace_back();
  asio::io_context& main = state.loops.front().context;
  asio::signal_set signals(main, SIGTERM, SIGINT);
  asio::co_spawn(main, state.accept(), asio::detached);
  asio::co_spawn(main, state.drain_on(signals), asio::detached);
  std::vector<std::jthread> others;
  for (Loop& loop : state.loops) {
    asio::co_spawn(loop.context, loop.sweep(state.shared), asio::detached);
    if (&loop.context != &main) others.emplace_back([&loop] { loop.context.run(); });
  }
  on_ready();
  main.run();
  others.clear();
  service.stop();
}

}  // namespace hotrow
