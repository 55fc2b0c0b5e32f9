// gemcut serve: answers the OpenAI, Anthropic and Ollama APIs over HTTP.
#include <thread>

#include "runtime/platform/interrupt.h"
#include "runtime/platform/paths.h"
#include "runtime/service/open_service.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sampling_flags.h"
#include "tools/gemcut/speculation.h"
#include "tools/gemcut/text_input.h"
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

// The model's name in responses. For a file, it leaves out the folders.
std::string NameOf(const ServeOptions& options) {
  if (!options.alias.empty()) return options.alias;
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(options.model.name, error).lexically_normal();
  if (!Exists(path, error)) return options.model.name;
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

absl::StatusOr<std::unique_ptr<service::Service>> LoadService(const ServeOptions& options, service::Setup setup) {
  ASSIGN_OR_RETURN(const DraftPlan plan, PlanDraft(options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kAnyToRun, plan.model, options.engine));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options.model));
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(options.model, options.engine));
  setup.adjust_defaults = [&](CompletionOptions defaults) {
    return WithSamplingFlags(std::move(defaults), options.sampling, options.model.name);
  };
  setup.open_speculators = [&](BatchModel& model) {
    return OpenSpeculators(options.model, options.engine, plan, model, tokenizer, engine);
  };
  return service::OpenService(artifact, tokenizer, engine, setup);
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
  RETURN_IF_ERROR(CheckSamplingFlags(options.sampling));
  ASSIGN_OR_RETURN(server::GuardOptions guard, GuardOf(options));
  service::Setup setup = {.options = {{NameOf(options)}, options.parallel + options.queue},
                          .parallel = options.parallel,
                          .caches_prefixes = !options.no_prefix_cache,
                          .speculates = !options.no_speculation};
  ASSIGN_OR_RETURN(setup.kv_bytes, options.kv_memory.empty() ? 0 : ParseSize(options.kv_memory));
  ASSIGN_OR_RETURN(const std::string chat_source, ReadTemplateSource(options.chat_template));
  if (!chat_source.empty()) setup.chat_source = chat_source;
  RETURN_IF_ERROR(ListeningSocket::Open(options.host, options.port).status());

  ASSIGN_OR_RETURN(const auto service, LoadService(options, std::move(setup)));
  if (const absl::Status chat = service->chat_status(); !chat.ok()) Notice(Cat(chat.message()));

  ASSIGN_OR_RETURN(const ListeningSocket socket, ListeningSocket::Open(options.host, options.port));
  if (!socket.is_loopback() && guard.api_keys.empty())
    Notice("anyone who can reach this machine can use the server; see --api-key");
  guard.is_loopback = socket.is_loopback();
  DeferNextInterrupt();
  ASSIGN_OR_RETURN(const auto http, server::HttpServer::Start(socket, *service,
                                                              {std::move(guard), options.idle_seconds,
                                                               options.no_request_log ? nullptr : Notice}));
  Notice(Cat("serving ", NameOf(options), " at ", socket.url(), "/v1"));
  if (service->generates() && service->chat_status().ok()) Notice(Cat("chat in a browser at ", socket.url(), "/"));
  return RunUntilStopped(*http, *service);
}

}  // namespace gemcut::cli
