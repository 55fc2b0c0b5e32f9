#include "tools/gemcut/local_facts.h"

#include "frontend/open/open.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "models/registry.h"
#include "tools/gemcut/model_source.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::vector<std::string>> CapabilitiesOfCheckpoint(Checkpoint& checkpoint) {
  if (checkpoint.config.embedding)
    return std::vector<std::string>{checkpoint.config.IsReranker() ? "reranking" : "embedding"};
  ASSIGN_OR_RETURN(const std::string bytes, ReadTokenizer(checkpoint));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(AsBytes(bytes), {}));
  const auto is_for_images = [](const Checkpoint& tower) {
    return tower.config.tower && tower.config.tower->processing.modality == schema::Modality::Image;
  };
  const bool sees =
      AttachTowers("", models::Registry(), checkpoint).ok() && std::ranges::any_of(checkpoint.towers, is_for_images);
  return service::GeneratorCapabilities(tokenizer, !tokenizer.chat_templates().empty(), sees);
}

absl::Status ReadFacts(const LocalModel& model, service::ModelFacts& facts) {
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate({.name = model.path.string()}));
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpointFor(path, {}));
  facts.family = checkpoint.config.family;
  facts.digest = service::DigestOfModel(checkpoint.fingerprint);
  facts.layers = std::ssize(checkpoint.config.layers);
  facts.hidden_size = checkpoint.config.hidden_size;
  facts.context_size = checkpoint.config.context_length;
  ASSIGN_OR_RETURN(facts.capabilities, CapabilitiesOfCheckpoint(checkpoint));
  return absl::OkStatus();
}

}  // namespace

service::ModelFacts LocalFacts::Of(const LocalModel& model) {
  const std::lock_guard lock(mutex_);
  service::ModelFacts& facts = known_[model.path];
  if (!facts.capabilities.empty() && facts.modified == model.modified) return facts;
  facts = {.bytes = static_cast<uint64_t>(model.bytes), .modified = model.modified};
  ReadFacts(model, facts).IgnoreError();  // A request for the model gets the error.
  return facts;
}

}  // namespace gemcut::cli
