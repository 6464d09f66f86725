#include "server/server.h"

#include <malloc.h>
#include "base/text.h"
#include "data/table/text_header.h"
#include "dist/launch.h"
#include "options/option_table.h"
#include "server/routes.h"

namespace hotrow {
namespace {

/// Each has activations of its own on the card, and more would only queue there.
constexpr int64_t kUsualThreadsOfAGpu = 4;

/// Never an option's value, which other users could read in the list of processes.
std::string token_of(const ServerOptions& options) {
  std::optional<std::string> text = process_variable("HOTROW_TOKEN");
  if (options.token_file) {
    text.emplace(4096, '\0');
    text->resize(File::open(*options.token_file).read(*text));
  }
  if (!text) return "";
  if (text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  const std::string_view token = trimmed(*text);
  if (!token.empty() &&
      std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
    return std::string(token);
  throw OptionError("{} must hold one token of ASCII letters, digits and signs, and it {}.",
                    options.token_file ? options.token_file->native() : "HOTROW_TOKEN",
                    token.empty()
                        ? "is empty"
                        : "has spaces or other characters. Save it as UTF-8, with the token alone");
}

/// That of the run's directory.
std::string usual_name(const Path& model) {
  Path path = std::filesystem::absolute(model).lexically_normal();
  while (path.has_relative_path() &&
         (!path.has_filename() || path.filename() == Manifest::kFileName ||
          (path.filename() == "model" && exists(path.parent_path() / "summary.json"))))
    path = path.parent_path();
  return path.has_filename() ? path.filename().native() : "model";
}

}  // namespace

void add_server_options(OptionTable& table, ServerOptions& options) {
  table.path("model", options.scoring.model,
             "The directory of a run or a model. The server watches it, and switches to each new "
             "model that is saved there [required]");
  table.word("host", options.host, "The address to listen on [127.0.0.1]");
  table.integer(
      "port", options.port, {0, 65535},
      "The port to listen on. With 0, the server takes any free port and prints it [8000]");
  table.word("name", options.name,
             "The model's name in /v2/models/NAME [the name of its directory]");
  table.path(
      "token_file", options.token_file,
      "A file with the bearer token that requests must send [the token in $HOTROW_TOKEN, if set]");
  table.group("Limits");
  ServerLimits& limits = options.limits;
  table.add("max_body", "SIZE",
            "The largest size of a request's body, both as sent and after decompression, up to "
            "1GiB [8MiB]",
            [&limits](const std::string& text) {
              limits.body_bytes = parse_size("max_body", text);
              if (limits.body_bytes > 1 << 30)
                throw OptionError("--max_body has {}. Use at most 1GiB.", quote(text));
            });
  table.integer(
      "max_rows", limits.rows, {1, 10'000'000},
      "The largest number of rows, history items or recommendations in one request [10000]");
  table.integer("max_connections", limits.connections, {1, 1'000'000},
                "The largest number of open connections. Further ones get status 503 [1024]");
  for (const auto& [name, seconds, help] :
       {std::tuple{"idle_timeout", &limits.idle_seconds,
                   "How long a client may take to send a header, to send a body, or to receive an "
                   "answer [30s]"},
        {"max_wait", &limits.wait_seconds,
         "How long a request may wait for a free scoring thread before it gets status 503 [1s]"}}) {
    table.add(name, "DURATION", help, [option = name, target = seconds](const std::string& text) {
      *target = parse_duration(option, text);
    });
  }
  add_scorer_options(table, options.scoring.scorer);
}

void serve(const ServerOptions& options, Console& console) {
  if (!options.scoring.model)
    throw OptionError("There is no --model. Give the --output_dir of a run.");
  const Path& path = *options.scoring.model;
  Routes::Setup setup{options.name.empty() ? usual_name(path) : options.name, token_of(options), 1,
                      options.limits};
  HttpServer server(options.host, options.port, options.limits);

  // Requests are scored side by side, each on one thread.
  ScoringOptions scoring = options.scoring;
  const std::optional<int64_t> threads = std::exchange(scoring.scorer.device.threads, 1);
  Job alone;
  setup.threads = threads.value_or(default_threads(alone));
  if (!threads && open_device(scoring.scorer.device, alone).backend->kind() != "cpu")
    setup.threads = std::min(setup.threads, kUsualThreadsOfAGpu);

  std::mutex telling;
  setup.tell = [&](const std::string& line) {
    const std::lock_guard lock(telling);
    console.say("{}", line);
  };
  // Otherwise each large request maps its buffers anew, which takes a quarter of its time.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  ServerMetrics metrics;
  const ModelWatcher models(
      path,
      [&] {
        return std::make_shared<ServedModel>(scoring, setup.threads, options.limits, metrics);
      },
      setup.tell, metrics);
  Routes routes(setup, server, models, metrics);
  server.run(routes, setup.threads, [&] {
    const std::lock_guard lock(telling);
    const std::shared_ptr<const ServedModel> model = models.current();
    announce_scorer(model->loaded().scorer(), scoring, console);
    if (server.most_connections() < options.limits.connections)
      console.say("Note: `ulimit -n` allows only {} connections.", server.most_connections());
    if (!server.is_loopback() && setup.token.empty()) {
      console.warn(
          "other machines can reach this server, and it needs no token. Give --token_file, or "
          "leave "
          "--host out.");
    }
    console.say("Serving {} (model {}) with {} scoring thread{} at http://{}", quote(setup.name),
                model->checksum(), setup.threads, setup.threads == 1 ? "" : "s", server.address());
  });
}

}  // namespace hotrow
