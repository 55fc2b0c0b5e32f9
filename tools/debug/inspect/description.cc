#include "tools/debug/inspect/description.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "frontend/checkpoint/towers.h"
#include "runtime/artifact/entry_points.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "runtime/executor/memory_needed.h"
#include "tools/debug/inspect/defaults.h"
#include "tools/debug/inspect/dispatch_names.h"
#include "tools/placement/fit.h"
#include "tools/placement/profile_choice.h"

namespace gemcut::inspect {
namespace {

using nlohmann::json;

template <typename List, typename Function>
json ListOf(const List& items, Function describe) {
  json list = json::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

json DescribeBinding(const schema::Binding* binding) {
  static constexpr std::array kSpaces = {"weight", "input", "buffer", "cache", "page table"};
  return {{"name", flatbuffers::GetString(binding->name())},
          {"type", flatbuffers::GetString(binding->type())},
          {"space", kSpaces.at(static_cast<size_t>(binding->space()))},
          {"index", binding->index()},
          {"written", binding->written()}};
}

json DescribeEntry(const schema::EntryPoint& entry, const schema::Target& target) {
  const std::vector<std::optional<int64_t>> layers = LayersOf(entry);
  auto layer = layers.begin();
  const auto describe_dispatch = [&](const schema::Dispatch* dispatch) {
    json described = {{"name", TitleOf(*dispatch)},
                      {"module", flatbuffers::GetString(dispatch->name())},
                      {"layer", *layer ? json(**layer) : json()},
                      {"kernel", KernelOf(*dispatch, target)},
                      {"device", RunsOnGpu(*dispatch, target) ? target.device()->str() : "cpu"},
                      {"multiply_adds_per_row", dispatch->products()},
                      {"multiply_adds_per_key", dispatch->products_per_key()},
                      {"bindings", ListOf(*dispatch->bindings(), DescribeBinding)}};
    ++layer;
    return described;
  };
  const auto describe_buffer = [](const schema::Buffer* buffer) -> json {
    return {{"rows", buffer->extent() == schema::Extent::Wanted ? "wanted" : "all"},
            {"bytes_per_row", buffer->bytes_per_row()},
            {"bytes_per_key", buffer->bytes_per_key()}};
  };
  return {{"name", entry.name()->str()},
          {"kind", KindName(entry.kind())},
          {"buffers", ListOf(*entry.buffers(), describe_buffer)},
          {"dispatches", ListOf(*entry.dispatches(), describe_dispatch)}};
}

// The sizes in "tensor<640xf32>" or "!gemcut.matrix<2048x640, q4_0, panels>". Other types have none.
std::vector<int64_t> SizesInType(absl::string_view type) {
  std::vector<int64_t> sizes;
  if (!absl::ConsumePrefix(&type, "tensor<") && !absl::ConsumePrefix(&type, "!gemcut.matrix<")) return sizes;
  for (const absl::string_view part : absl::StrSplit(type.substr(0, type.find(',')), 'x')) {
    if (int64_t size = 0; absl::SimpleAtoi(part, &size)) sizes.push_back(size);
  }
  return sizes;
}

// A weight's shape is recorded only in the types of its bindings.
json WithShapes(json tensors, const schema::Target& target) {
  for (json& tensor : tensors) tensor["shape"] = json::array();
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    for (const schema::Dispatch* dispatch : *entry->dispatches()) {
      for (const schema::Binding* binding : *dispatch->bindings()) {
        if (binding->space() != schema::Space::Weight) continue;
        tensors.at(binding->index())["shape"] = SizesInType(flatbuffers::GetString(binding->type()));
      }
    }
  }
  return tensors;
}

json DescribeTarget(const schema::Target& target, const MemoryNeeded& memory) {
  const auto describe_weight = [](const schema::Weight* weight) -> json {
    return {{"name", weight->name()->str()},  {"encoding", weight->encoding()->str()},
            {"elements", weight->elements()}, {"offset", weight->offset()},
            {"bytes", weight->size()},        {"repacked", weight->repacking() != nullptr}};
  };
  const auto describe_cache = [&](const schema::Cache* cache) -> json {
    return {{"window", cache->window()}, {"bytes_per_token", cache->page_bytes() / target.page_tokens()}};
  };
  return {
      {"device", target.device()->str()},
      {"cpu", target.name()->str()},
      {"architecture", target.architecture()->str()},
      {"features", ListOf(*target.features(), [](const auto* feature) { return feature->str(); })},
      {"memory",
       {{"context", memory.context_size},
        {"weights", memory.weights},
        {"kv_cache", memory.kv_cache},
        {"step", memory.step},
        {"total", memory.total()}}},
      {"tensors", WithShapes(ListOf(*target.weights(), describe_weight), target)},
      {"caches", ListOf(*target.caches(), describe_cache)},
      {"entries", ListOf(*target.entry_points(), [&](const auto* entry) { return DescribeEntry(*entry, target); })}};
}

json DescribeSections(const schema::Manifest& manifest) {
  json sections = json::array();
  std::set<uint64_t> offsets;
  const auto add = [&](const std::string& name, const schema::Section* section) {
    if (section == nullptr || section->size() == 0) return;
    if (!offsets.insert(section->offset()).second) return;  // Targets share equal code.
    sections.push_back({{"name", name},
                        {"offset", section->offset()},
                        {"bytes", section->size()},
                        {"checksum", absl::StrFormat("%016x", section->checksum())}});
  };
  for (const schema::Target* target : *manifest.targets()) {
    add(Cat(target->name()->str(), " kernels"), target->image());
    add(Cat(target->device()->str(), " shaders"), target->shader_code());
  }
  for (const schema::Repacker* repacker : OrEmpty(manifest.repackers())) {
    add(Cat(repacker->architecture()->str(), " repacking kernels"), repacker->image());
  }
  add("tokenizer", manifest.tokenizer());
  add("edited graph", manifest.edited_graph());
  add("weights", manifest.weights());
  for (const schema::Tower* tower : OrEmpty(manifest.towers()))
    add(TowerName(tower->modality()) + " tower", tower->artifact());
  return sections;
}

}  // namespace

json Describe(const Checkpoint& checkpoint, int64_t context_size) {
  const ModelConfig& config = checkpoint.config;
  const auto describe_layer = [](const LayerConfig& layer) -> json {
    return {{"query_heads", layer.query_heads}, {"kv_heads", layer.kv_heads},
            {"head_size", layer.head_dim},      {"feed_forward_size", layer.feed_forward_size},
            {"window", layer.window},           {"kv_source", layer.kv_source ? json(*layer.kv_source) : json()}};
  };
  const auto describe_tensor = [](const auto& named) -> json {
    const StoredTensor& tensor = named.second;
    return {{"name", named.first},
            {"source_name", tensor.source_name},
            {"encoding", tensor.encoding->name},
            {"shape", tensor.shape},
            {"bytes", tensor.RowCount() * tensor.RowBytes()}};
  };
  json described = {{"format", checkpoint.gguf ? "gguf" : "huggingface"},
                    {"name", checkpoint.name},
                    {"family", config.family},
                    {"fingerprint", checkpoint.fingerprint},
                    {"layers", config.layers.size()},
                    {"hidden_size", config.hidden_size},
                    {"vocabulary", config.vocab_size},
                    {"context", config.context_length},
                    {"random_weights", checkpoint.random_weights},
                    {"towers", ListOf(checkpoint.towers,
                                      [](const Checkpoint& tower) {
                                        return TowerName(tower.config.tower.value().processing.modality);
                                      })},
                    {"layer_shapes", ListOf(config.layers, describe_layer)},
                    {"tensors", ListOf(checkpoint.tensors, describe_tensor)}};
  if (config.draft) return described;  // An assistant runs only as part of its target model.
  const int64_t context = context_size == 0 ? config.context_length : context_size;
  described["memory"] = {
      {"context", context},
      {"total", GpuBytes(checkpoint, {.context_size = context, .kv = ChooseProfile("", "", config)->kv})}};
  return described;
}

json Describe(const schema::Manifest& manifest, int64_t context_size) {
  const schema::Model& model = *manifest.model();
  const json profile = json::parse(manifest.profile()->str(), nullptr, /*allow_exceptions=*/false);
  return {{"format", "gemcut"},
          {"name", model.name()->str()},
          {"family", model.family()->str()},
          {"fingerprint", model.fingerprint()->str()},
          {"layers", model.layers()},
          {"hidden_size", model.hidden_size()},
          {"vocabulary", model.vocab_size()},
          {"context", model.context_length()},
          {"random_weights", manifest.random_weights()},
          {"edited", manifest.edited_graph() != nullptr},
          {"compiler", manifest.compiler()->str()},
          {"profile", profile.is_discarded() ? json() : profile},
          {"assistant", manifest.assistant() == nullptr ? json() : json(manifest.assistant()->name()->str())},
          {"towers",
           ListOf(OrEmpty(manifest.towers()), [](const schema::Tower* tower) { return TowerName(tower->modality()); })},
          {"defaults", DescribeDefaults(DefaultsOf(manifest))},
          {"sections", DescribeSections(manifest)},
          {"targets", ListOf(*manifest.targets(), [&](const auto* target) {
             return DescribeTarget(*target, MemoryOf(manifest, *target, context_size));
           })}};
}

std::string ToText(const json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

}  // namespace gemcut::inspect
