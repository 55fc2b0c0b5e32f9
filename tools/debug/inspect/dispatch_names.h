// What to call an artifact's dispatches.
#pragma once

#include <optional>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut::inspect {

// The names of the values that the dispatch writes and of its merged linears, as in "layer1.q+k+v". Old artifacts lack
// those, and give the name of its module.
std::string TitleOf(const schema::Dispatch& dispatch);

std::string KernelOf(const schema::Dispatch& dispatch, const schema::Target& target);

// The ops of its kernel, without the number that tells kernels of the same ops apart.
std::string KindOf(const schema::Dispatch& dispatch, const schema::Target& target);
std::string KindOfKernel(const std::string& kernel);

// The layer of each dispatch. A dispatch that spans two layers, or lies between them, belongs to the later one.
std::vector<std::optional<int64_t>> LayersOf(const schema::EntryPoint& entry);

}  // namespace gemcut::inspect
