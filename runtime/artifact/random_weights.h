// Weights that are generated at load, to measure a model's speed without having it.
#pragma once

#include "runtime/artifact/artifact.h"

namespace gemcut {

// `pattern` has two halves, which each repeat along the weight. Every bit comes from one or the other, at random.
// Fills `out` with the weight's bytes from `offset` on, and never reads it.
void GenerateWeight(Bytes pattern, uint64_t seed, int64_t offset, std::span<std::byte> out);

// Copies or generates a part of any weight that has no repacking.
void ReadWeight(const Artifact& artifact, const schema::Weight& weight, int64_t offset, std::span<std::byte> out);

// The size of the artifact, or that which it would have with real weights.
uint64_t SizeWithWeights(const Artifact& artifact);

// Refuses an artifact of random weights, for a use that needs its results.
absl::Status CheckWeightsAreReal(const Artifact& artifact);

}  // namespace gemcut
