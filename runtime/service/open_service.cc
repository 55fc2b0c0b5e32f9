#include "runtime/service/open_service.h"

#include "absl/strings/escaping.h"
#include "runtime/artifact/defaults.h"
#include "runtime/media/sha256.h"
#include "runtime/sampling/stored_sampling.h"

namespace gemcut::service {
namespace {

ServiceOptions WithFacts(ServiceOptions options, const Artifact& artifact) {
  const schema::Model& model = *artifact.manifest().model();
  const auto digest = Sha256Digest(Cat(model.fingerprint()->str(), artifact.manifest().weights()->checksum()));
  options.model = {.name = options.model.name,
                   .family = model.family()->str(),
                   .digest = absl::BytesToHexString(std::string(digest.begin(), digest.end())),
                   .bytes = artifact.size(),
                   .modified = artifact.stamp().modified / 1'000'000'000,
                   .layers = model.layers(),
                   .hidden_size = model.hidden_size()};
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> OpenService(const std::shared_ptr<const Artifact>& artifact,
                                                     const Tokenizer& tokenizer, const EngineOptions& engine,
                                                     const Setup& setup) {
  const schema::Manifest& manifest = artifact->manifest();
  if (manifest.embedding() != nullptr) {
    ASSIGN_OR_RETURN(auto embeddings, Embeddings::Load(artifact, engine, tokenizer));
    return std::make_unique<Service>(WithFacts(setup.options, *artifact), nullptr, std::move(embeddings));
  }
  ASSIGN_OR_RETURN(CompletionOptions defaults, setup.adjust_defaults(StoredCompletionOptions(manifest, tokenizer)));
  ASSIGN_OR_RETURN(auto model, LoadBatchModel(artifact, engine, setup.parallel, setup.kv_bytes));
  SchedulerOptions scheduling = {.prefix_caching = setup.caches_prefixes ? PrefixCaching::kShared : PrefixCaching::kOff,
                                 .out_of_memory = OutOfMemory()};
  if (setup.speculates) {
    ASSIGN_OR_RETURN(scheduling.speculator, setup.open_speculators(*model));
  }
  const schema::DefaultsT stored = DefaultsOf(manifest);
  const std::string given = setup.chat_source.value_or("");
  const ChatSetup chat = {given.empty() ? stored.chat_template : given, stored.system_prompt,
                          MediaPrompts(manifest, tokenizer)};
  auto completions =
      std::make_unique<Completions>(std::move(model), std::move(scheduling), tokenizer, chat, std::move(defaults));
  if (setup.chat_source) RETURN_IF_ERROR(completions->model().chat.status());
  return std::make_unique<Service>(WithFacts(setup.options, *artifact), std::move(completions), nullptr);
}

}  // namespace gemcut::service
