// The part of the builder for towers, whose rows are patches of an image or frames of a sound.
#pragma once

#include "frontend/builder/builder.h"

namespace gemcut {

// A tower's inputs, which docs/ir.md describes. The entry point declares those that are asked for.
struct TowerStep : Caches {
  Tensor Features(int64_t width) const;
  Tensor Positions() const;
  Tensor GridX() const;
  Tensor GridY() const;

  // These give [rows, count, width], with zeros for a row that does not exist.
  Tensor Neighbours(Tensor x, int64_t count) const;  // The rows that each of the outputs is made of.
  Tensor Taps(Tensor x, int64_t count) const;        // The rows up to each, oldest first.
  Tensor Window(Tensor x, int64_t count) const;      // The rows up to each, newest first.
  Tensor Repeats(Tensor x, int64_t count) const;     // Each row, over and over.

  // [rows, count, 1]: whether each row of the Window exists.
  Tensor IsSeen(int64_t count) const;
};

// One entry point of a tower. The last gives the soft tokens, and any other the features of the next.
struct TowerStage {
  std::string_view name;
  Tensor (*forward)(const TowerStep& step, const Weights& weights, const ModelConfig& config, const TowerConfig& tower);
};

}  // namespace gemcut
