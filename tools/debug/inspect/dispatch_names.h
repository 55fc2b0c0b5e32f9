// What to call an artifact's dispatches.
#pragma once

#include <optional>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut::inspect {

// The last value that it computes or, in an early artifact, its module.
std::string TitleOf(const schema::Dispatch& dispatch);

std::string KernelOf(const schema::Dispatch& dispatch, const schema::Target& target);

// The ops of its kernel, without the number that tells kernels of the same ops apart.
std::string KindOf(const schema::Dispatch& dispatch, const schema::Target& target);

// For each dispatch. One that finishes a layer and starts the next counts to the next, and so does one between layers.
std::vector<std::optional<int64_t>> LayersOf(const schema::EntryPoint& entry);

}  // namespace gemcut::inspect
