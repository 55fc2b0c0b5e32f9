// gemcut serve: answers the OpenAI, Anthropic and Ollama APIs over HTTP.
#include <thread>

#include "runtime/platform/interrupt.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/load_service.h"
#include "tools/gemcut/local_models.h"
#include "tools/gemcut/verbs.h"
#include "tools/server/http_server.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<server::GuardOptions> GuardOf(const ServeOptions& options) {
  server::GuardOptions guard = {options.api_keys, options.origins, options.hosts};
  if (const char* key = std::getenv("GEMCUT_API_KEY"); key != nullptr && guard.api_keys.empty())
    guard.api_keys.emplace_back(key);
  const auto is_printable = [](char c) { return c > ' ' && c <= '~'; };
  for (const std::string& key : guard.api_keys) {
    if (!key.empty() && std::ranges::all_of(key, is_printable)) continue;
    return UsageError("an API key is empty, or has a space or a character outside ASCII; choose another");
  }
  for (std::string& origin : guard.origins) {
    if (origin.ends_with('/')) origin.pop_back();
    if (origin == "*" || origin == "null" || origin.find("://") != std::string::npos) continue;
    return UsageError("--allow-origin ", origin,
                      " has no scheme; write it as https://example.com, or give '*' for all");
  }
  for (const std::string& host : guard.hosts) {
    if (host.find_first_of(":/") != std::string::npos)
      return UsageError("--allow-host ", host, " has a scheme or a port; write only the name, as example.com");
  }
  guard.hosts.push_back(options.host);
  return guard;
}

std::string FirstName(const ServeOptions& options) {
  return options.alias.empty() ? ServedName(options.model.name) : options.alias;
}

absl::StatusOr<std::unique_ptr<service::ModelPool>> OpenModels(const ServeOptions& options) {
  if (options.model.name.empty()) return OfferLocalModels(options.model, options.service);
  if (options.other_models.empty()) return LoadOneModel(options.model, FirstName(options), options.service);
  return OfferModels(options.model, FirstName(options), options.other_models, options.service);
}

std::string NamesToAnnounce(const ServeOptions& options) {
  if (options.model.name.empty()) return "the models of `gemcut list`";
  std::string names = FirstName(options);
  for (const NamedAdapter& named : options.model.named_adapters) names += Cat(", ", named.name);
  for (const std::string& other : options.other_models) names += Cat(", ", ServedName(other));
  return names;
}

// The first signal lets the open requests finish, and a second does not.
absl::Status RunUntilStopped(server::HttpServer& http, const service::Service& service) {
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  while (!WasAskedToStop() && service.failure().ok()) pause();
  http.Drain();
  if (const int64_t open = http.open_requests(); open > 0 && service.failure().ok()) {
    Notice(Cat("stopping once ", open, open == 1 ? " request is" : " requests are",
               " answered; interrupt again to stop now"));
  }
  while (http.open_requests() > 0 && CheckInterrupt().ok()) pause();
  RETURN_IF_ERROR(CheckInterrupt());
  return service.failure();
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  // Every flag is checked before the wait for a download or a compile.
  ASSIGN_OR_RETURN(server::GuardOptions guard, GuardOf(options));
  RETURN_IF_ERROR(ListeningSocket::Open(options.host, options.port).status());

  ASSIGN_OR_RETURN(auto models, OpenModels(options));
  const std::string names = NamesToAnnounce(options);
  service::Service service(std::move(models), options.service.parallel + options.queue);
  const service::LoadedModel* only = service.resident();
  if (only != nullptr && !only->chat_status().ok()) Notice(Cat(only->chat_status().message()));

  ASSIGN_OR_RETURN(const ListeningSocket socket, ListeningSocket::Open(options.host, options.port));
  if (!socket.is_loopback() && guard.api_keys.empty())
    Notice("anyone who can reach this machine can use the server; see --api-key");
  guard.is_loopback = socket.is_loopback();
  DeferNextInterrupt();
  ASSIGN_OR_RETURN(const auto http, server::HttpServer::Start(socket, service,
                                                              {std::move(guard), options.idle_seconds,
                                                               options.no_request_log ? nullptr : Notice}));
  Notice(Cat("serving ", names, " at ", socket.url(), "/v1"));
  if (only == nullptr || (only->completions && only->chat_status().ok()))
    Notice(Cat("chat in a browser at ", socket.url(), "/"));
  return RunUntilStopped(*http, service);
}

}  // namespace gemcut::cli
