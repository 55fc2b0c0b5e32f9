// Before entry points had declarations, an entry point's name was its kind. All took one list of inputs, of which only
// a draft had the last two, and all shared the target's caches.
#include "runtime/artifact/upgrade.h"

#include <numeric>

#include "runtime/artifact/entry_points.h"

namespace gemcut {
namespace {

void DeclareInputs(const schema::ModelT& model, schema::EntryPointT& entry) {
  const auto add = [&](const char* name, schema::Extent extent = schema::Extent::Rows) -> schema::InputT& {
    return *entry.inputs.emplace_back(new schema::InputT{.name = name, .extent = extent});
  };
  for (const char* name : {kTokensInput, kPositionsInput, kSequencesInput}) add(name);
  add(kWantedInput, schema::Extent::Wanted);
  if (entry.kind != EntryKind::Draft) return;
  schema::InputT& states = add(kStatesInput);
  states.type = schema::ElementType::F32;
  states.width = model.hidden_size;
  add(kRotaryPositionsInput);
}

void DeclareOutputs(const schema::ManifestT& manifest, schema::EntryPointT& entry) {
  const auto add = [&](const char* name, uint32_t buffer, uint32_t width) {
    entry.outputs.emplace_back(new schema::OutputT{.name = name, .buffer = buffer, .width = width});
  };
  const bool is_draft = entry.kind == EntryKind::Draft && manifest.assistant;
  const uint32_t logits = is_draft ? manifest.assistant->scored_tokens : manifest.model->vocab_size;
  if (manifest.embedding) {
    add(kEmbeddingsOutput, entry.first_output, manifest.embedding->size);
  } else {
    add(kLogitsOutput, entry.first_output, logits);
  }
  if (entry.undeclared_states) add(kStatesOutput, *entry.undeclared_states, manifest.model->hidden_size);
  if (entry.undeclared_tokens) add(kTokensOutput, *entry.undeclared_tokens, logits);
}

bool HasDeclarations(const schema::Manifest& manifest) {
  for (const schema::Target* target : *manifest.targets()) {
    for (const schema::EntryPoint* entry : *target->entry_points()) {
      if (entry->outputs() == nullptr) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<flatbuffers::DetachedBuffer> UpgradeManifest(const schema::Manifest& manifest) {
  if (HasDeclarations(manifest)) return std::nullopt;
  schema::ManifestT copy;
  manifest.UnPackTo(&copy);
  for (const auto& target : copy.targets) {
    for (const auto& entry : target->entry_points) {
      entry->kind = KindNamed(entry->name).value_or(EntryKind::Custom);
      DeclareInputs(*copy.model, *entry);
      DeclareOutputs(copy, *entry);
      entry->caches.resize(target->caches.size());
      std::iota(entry->caches.begin(), entry->caches.end(), 0);
    }
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Manifest::Pack(builder, &copy));
  return builder.Release();
}

}  // namespace gemcut
