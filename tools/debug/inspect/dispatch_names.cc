#include "tools/debug/inspect/dispatch_names.h"

#include <algorithm>

#include "ir/dialect/layer_names.h"

namespace gemcut::inspect {
namespace {

// The modules of its matrices, if it has several, but for those whose outputs it writes under their own names.
std::vector<std::string> MergedLinears(const schema::Dispatch& dispatch, const std::vector<std::string>& written) {
  std::vector<std::string> modules;
  for (const schema::Binding* binding : *dispatch.bindings()) {
    const std::string name = flatbuffers::GetString(binding->name());
    const bool is_matrix = flatbuffers::GetString(binding->type()).starts_with("!gemcut.matrix");
    if (is_matrix && dispatch.products() != 0 && name.find(".lora_") == std::string::npos)
      modules.push_back(name.substr(0, name.find(".weight")));
  }
  if (modules.size() <= written.size()) return {};
  std::erase_if(modules, [&](const std::string& module) {
    return std::ranges::any_of(written,
                               [&](const std::string& name) { return (name + ".").starts_with(module + "."); });
  });
  return modules;
}

}  // namespace

std::string TitleOf(const schema::Dispatch& dispatch) {
  std::vector<std::string> written;
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->written() && binding->space() == schema::Space::Buffer && binding->name() != nullptr)
      written.push_back(binding->name()->str());
  }
  if (written.empty()) return flatbuffers::GetString(dispatch.name());
  std::vector<std::string> parts = MergedLinears(dispatch, written);
  parts.insert(parts.end(), written.begin(), written.end());
  std::string title = parts.front();
  for (size_t i = 1; i < parts.size(); ++i) {  // Each leaves out the start that it shares with the one before.
    const std::string& part = parts[i];
    const size_t shared = std::ranges::mismatch(part, parts[i - 1]).in1 - part.begin();
    title += "+" + part.substr(part.substr(0, shared).rfind('.') + 1);
  }
  return title;
}

std::string KernelOf(const schema::Dispatch& dispatch, const schema::Target& target) {
  return target.kernels()->Get(dispatch.kernel())->name()->str();
}

std::string KindOf(const schema::Dispatch& dispatch, const schema::Target& target) {
  return KindOfKernel(KernelOf(dispatch, target));
}

std::string KindOfKernel(const std::string& kernel) {
  const size_t last = kernel.find_last_not_of("0123456789");
  return last != std::string::npos && kernel[last] == '_' ? kernel.substr(0, last) : kernel;
}

std::vector<std::optional<int64_t>> LayersOf(const schema::EntryPoint& entry) {
  std::vector<std::optional<int64_t>> layers;
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    std::optional<int64_t>& layer =
        layers.emplace_back(ir::LayerOfValue(ir::ShortName(flatbuffers::GetString(dispatch->name()))));
    for (const schema::Binding* binding : *dispatch->bindings()) {
      if (binding->written()) layer = std::max(layer, ir::LayerOfValue(flatbuffers::GetString(binding->name())));
    }
  }
  const auto first = std::ranges::find_if(layers, [](const auto& layer) { return layer.has_value(); });
  for (int64_t i = std::ssize(layers) - 2; i > first - layers.begin(); --i) {
    if (!layers[i]) layers[i] = layers[i + 1];
  }
  return layers;
}

}  // namespace gemcut::inspect
