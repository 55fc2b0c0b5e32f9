#include "runtime/service/open_service.h"

#include "runtime/artifact/defaults.h"
#include "runtime/executor/kv_budget.h"
#include "runtime/executor/memory_needed.h"
#include "runtime/sampling/stored_sampling.h"

namespace gemcut::service {
namespace {

std::vector<std::string> CapabilitiesOf(const schema::Manifest& manifest, const Tokenizer& tokenizer, bool can_chat) {
  if (manifest.embedding() != nullptr) return {IsReranker(manifest) ? "reranking" : "embedding"};
  return GeneratorCapabilities(tokenizer, can_chat, MediaPrompts(manifest, tokenizer).CheckTakes(Modality::Image).ok());
}

absl::StatusOr<std::unique_ptr<Completions>> LoadCompletions(const std::shared_ptr<const Artifact>& artifact,
                                                             const Tokenizer& tokenizer, const EngineOptions& engine,
                                                             const Setup& setup) {
  const schema::Manifest& manifest = artifact->manifest();
  ASSIGN_OR_RETURN(CompletionOptions defaults, setup.adjust_defaults(StoredCompletionOptions(manifest, tokenizer)));
  ASSIGN_OR_RETURN(auto model, LoadBatchModel(artifact, engine, setup.parallel, setup.kv_bytes));
  SchedulerOptions scheduling = {.prefix_caching = setup.caches_prefixes ? PrefixCaching::kShared : PrefixCaching::kOff,
                                 .page_store = setup.page_store,
                                 .out_of_memory = OutOfMemory()};
  if (setup.speculates) {
    ASSIGN_OR_RETURN(scheduling.speculator, setup.open_speculators(*model));
  }
  const schema::DefaultsT stored = DefaultsOf(manifest);
  const auto chat_for = [&](const Adapter* adapter) {
    std::string source = setup.chat_source.value_or("");
    if (source.empty() && adapter != nullptr) source = adapter->chat_template;
    return ChatSetup{source.empty() ? stored.chat_template : source, stored.system_prompt,
                     MediaPrompts(manifest, tokenizer)};
  };
  auto completions = std::make_unique<Completions>(std::move(model), std::move(scheduling), tokenizer,
                                                   chat_for(engine.adapter.get()), std::move(defaults));
  for (const auto& [name, adapter] : setup.adapters) completions->AddAdapter(name, adapter, chat_for(adapter.get()));
  if (setup.chat_source) RETURN_IF_ERROR(completions->model().chat.status());
  return completions;
}

}  // namespace

ModelFacts FactsOfArtifact(const Artifact& artifact, const Tokenizer& tokenizer) {
  const schema::Manifest& manifest = artifact.manifest();
  const schema::Model& model = *manifest.model();
  const bool can_chat = !tokenizer.chat_templates().empty() || !DefaultsOf(manifest).chat_template.empty();
  return {.family = model.family()->str(),
          .digest = DigestOfModel(model.fingerprint()->string_view()),
          .bytes = artifact.size(),
          .modified = artifact.stamp().modified / 1'000'000'000,
          .layers = model.layers(),
          .hidden_size = model.hidden_size(),
          .context_size = model.context_length(),
          .capabilities = CapabilitiesOf(manifest, tokenizer, can_chat)};
}

absl::StatusOr<std::unique_ptr<LoadedModel>> LoadForService(const std::shared_ptr<const Artifact>& artifact,
                                                            const Tokenizer& tokenizer, const EngineOptions& engine,
                                                            const Setup& setup) {
  auto model = std::make_unique<LoadedModel>(LoadedModel{FactsOfArtifact(*artifact, tokenizer)});
  if (artifact->manifest().embedding() == nullptr) {
    ASSIGN_OR_RETURN(model->completions, LoadCompletions(artifact, tokenizer, engine, setup));
  } else if (setup.adapters.empty()) {
    ASSIGN_OR_RETURN(model->embeddings, Embeddings::Load(artifact, engine, tokenizer));
  } else {
    return Invalid("requests cannot choose among an encoder's adapters; serve each adapter's folder as a model");
  }
  model->facts.context_size = model->context_size();
  model->facts.capabilities = CapabilitiesOf(artifact->manifest(), tokenizer, model->chat_status().ok());
  return model;
}

absl::StatusOr<int64_t> MemoryForService(const Artifact& artifact, const EngineOptions& engine, const Setup& setup) {
  const schema::Manifest& manifest = artifact.manifest();
  ASSIGN_OR_RETURN(const schema::Target* target, FirstTarget(artifact, engine.devices.list));
  ASSIGN_OR_RETURN(StepOptions sizes, WithDefaults(engine, *manifest.model(), setup.parallel));
  sizes.longest_block = LongestBlock(manifest);
  if (manifest.embedding() == nullptr) sizes.pool_bytes = setup.kv_bytes;
  ASSIGN_OR_RETURN(sizes, WithHostCacheSized(std::move(sizes), *target));
  const MemoryNeeded needed = MemoryOf(manifest, *target, sizes.context_size);
  int64_t bytes =
      WeightBytesOf(*target, sizes.adapter_slots) + sizes.pool_bytes.value_or(needed.kv_cache) + needed.step;
  for (const schema::Tower* tower : OrEmpty(manifest.towers()))
    bytes += static_cast<int64_t>(tower->artifact()->size());
  return bytes;
}

}  // namespace gemcut::service
