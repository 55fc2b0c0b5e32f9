// Measures how far a model's outputs have moved, and makes the noise that stands for rounding.
#pragma once

#include <span>

#include "runtime/platform/thread_pool.h"

namespace gemcut::quantize {

enum class Outputs { kLogits, kEmbeddings };

// The sum over rows of the KL divergence of `moved` from `exact` or, for embeddings, of one minus their cosine.
double Distortion(Outputs kind, std::span<const float> exact, std::span<const float> moved, int64_t width,
                  ThreadPool& pool);

// Adds noise of variance `share * variances[i]` to column i of each row.
void AddNoise(std::span<float> rows, std::span<const float> variances, double share, uint64_t seed);

// Adds noise whose variance is that share of each row's mean square.
void AddRelativeNoise(std::span<float> rows, int64_t width, double share, uint64_t seed);

}  // namespace gemcut::quantize
