#include "tools/debug/inspect/dispatch_names.h"

#include "ir/dialect/layer_names.h"

namespace gemcut::inspect {

std::string TitleOf(const schema::Dispatch& dispatch) {
  std::string title = flatbuffers::GetString(dispatch.name());
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->written() && binding->space() == schema::Space::Buffer && binding->name() != nullptr)
      title = binding->name()->str();
  }
  return title;
}

std::string KernelOf(const schema::Dispatch& dispatch, const schema::Target& target) {
  return target.kernels()->Get(dispatch.kernel())->name()->str();
}

std::string KindOf(const schema::Dispatch& dispatch, const schema::Target& target) {
  const std::string kernel = KernelOf(dispatch, target);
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
