// How much of a checkpoint fits a GPU, estimated from its headers so that the choice comes before any compiling.
#pragma once

#include <optional>
#include <string>

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/artifact/step_constants.h"

namespace gemcut {

// The part of a model that is offloaded to a GPU.
// The CPU keeps the rest: the head unless every layer is offloaded, and the tables in which tokens are only looked up.
struct GpuOffload {
  int64_t layers;         // The first layers.
  int64_t expert_layers;  // The first of those, whose experts are offloaded too.

  bool operator==(const GpuOffload&) const = default;
};

// The choices that change a model's size.
struct Usage {
  int64_t context_size = 0;
  int64_t chunk = kDefaultChunk;
  std::string quantize = {};  // Empty for the checkpoint's own encodings.
  std::string kv = "f16";
  int64_t size = 0;  // What --size allows the weights, or 0.
  int64_t adapter_slots = 1;
};

// The most leading layers, up to `layers`, that leave every cache on the same device as all its readers.
int64_t LayersThatCanStay(const Checkpoint& checkpoint, int64_t layers);

// The GPU's memory for weights, caches and a step's values. Without `offload`, it is for the whole model.
int64_t GpuBytes(const Checkpoint& checkpoint, const Usage& usage, const std::optional<GpuOffload>& offload = {});

// The largest offload that takes at most `bytes`: experts leave first, from the last layer back, and then whole layers.
// The result has no layers if not even one fits.
GpuOffload LargestOffload(const Checkpoint& checkpoint, const Usage& usage, int64_t bytes);

}  // namespace gemcut
