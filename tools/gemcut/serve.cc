// gemcut serve: answers the OpenAI API over HTTP.
#include <thread>

#include "runtime/platform/interrupt.h"
#include "runtime/scheduler/compiled_batch_model.h"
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
  server::GuardOptions guard = {options.api_keys, options.origins};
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
  return guard;
}

// The name of a file, and not the folders above it.
std::string NameOf(const ServeOptions& options) {
  if (!options.alias.empty()) return options.alias;
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(options.model.name, error).lexically_normal();
  if (!std::filesystem::exists(path, error)) return options.model.name;
  return (path.has_filename() ? path : path.parent_path()).filename();
}

absl::StatusOr<std::unique_ptr<service::Completions>> OpenCompletions(
    const ServeOptions& options, const DraftPlan& plan, const std::shared_ptr<const Artifact>& artifact,
    const Tokenizer& tokenizer, const std::string& chat_source, int64_t kv_bytes) {
  ASSIGN_OR_RETURN(CompletionOptions defaults,
                   WithSamplingFlags(DefaultCompletionOptions(*artifact->manifest().generation(), tokenizer),
                                     options.sampling, options.model.name));
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(options.model, options.engine));
  ASSIGN_OR_RETURN(auto model, LoadBatchModel(artifact, engine, options.parallel, kv_bytes));
  SchedulerOptions scheduling = {.caches_prefixes = !options.no_prefix_cache};
  if (!options.no_speculation) {
    ASSIGN_OR_RETURN(scheduling.speculator,
                     OpenSpeculators(options.model, options.engine, plan, *model, tokenizer, engine));
  }
  return std::make_unique<service::Completions>(std::move(model), std::move(scheduling), tokenizer, chat_source,
                                                std::move(defaults));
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
  // Whatever can be refused is, before the wait for a download or a compile.
  RETURN_IF_ERROR(CheckSamplingFlags(options.sampling));
  ASSIGN_OR_RETURN(server::GuardOptions guard, GuardOf(options));
  ASSIGN_OR_RETURN(const int64_t kv_bytes, options.kv_memory.empty() ? 0 : ParseSize(options.kv_memory));
  ASSIGN_OR_RETURN(const std::string chat_source,
                   options.chat_template.empty() ? std::string() : ReadTemplateSource(options.chat_template));
  RETURN_IF_ERROR(ListeningSocket::Open(options.host, options.port).status());

  ASSIGN_OR_RETURN(const DraftPlan plan, PlanDraft(options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenEitherKind(plan.model, options.engine));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options.model));
  std::unique_ptr<service::Completions> completions;
  std::unique_ptr<service::Embeddings> embeddings;
  if (artifact->manifest().embedding() != nullptr) {
    ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(options.model, options.engine));
    ASSIGN_OR_RETURN(embeddings, service::Embeddings::Load(artifact, engine, tokenizer));
  } else {
    ASSIGN_OR_RETURN(completions, OpenCompletions(options, plan, artifact, tokenizer, chat_source, kv_bytes));
    if (!chat_source.empty()) RETURN_IF_ERROR(completions->model().chat.status());
    if (const absl::Status& chat = completions->model().chat.status(); !chat.ok()) Notice(Cat(chat.message()));
  }
  service::Service service({NameOf(options), options.parallel + options.queue}, std::move(completions),
                           std::move(embeddings));

  ASSIGN_OR_RETURN(const ListeningSocket socket, ListeningSocket::Open(options.host, options.port));
  if (!socket.is_loopback() && guard.api_keys.empty())
    Notice("anyone who can reach this machine can use the server; see --api-key");
  DeferNextInterrupt();
  ASSIGN_OR_RETURN(const auto http,
                   server::HttpServer::Start(socket, service, {std::move(guard), options.idle_seconds}));
  Notice(Cat("serving ", NameOf(options), " at ", socket.url(), "/v1"));
  return RunUntilStopped(*http, service);
}

}  // namespace gemcut::cli
