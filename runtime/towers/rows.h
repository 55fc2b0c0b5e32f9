// Turns a piece of a medium into the inputs of its tower's entry points.
#pragma once

#include <span>
#include <vector>

#include "runtime/artifact/batch.h"
#include "runtime/media/image.h"
#include "runtime/platform/status.h"

namespace gemcut {

// What a tower's first entry point reads. Its rows form a grid, in row-major order.
struct TowerRows {
  ImageSize grid;
  std::vector<float> features = {};      // [rows][width].
  int64_t wanted = 0;                    // The rows that are left after neighbours have been joined.
  std::vector<int32_t> neighbours = {};  // [wanted][k]: rows of the grid, or -1 for a place outside it.

  int64_t rows() const { return grid.width * grid.height; }
};

// The image has already been resized for the tower.
TowerRows ImageRows(const schema::TowerT& tower, const Image& image);
TowerRows SoundRows(const schema::TowerT& tower, std::span<const float> samples);

// A piece of noise, which is always the same, for checking or timing a tower.
enum class NoiseSize { kSmall, kTypical };
TowerRows NoiseRows(const schema::TowerT& tower, NoiseSize size);

// The one step of an entry point that has the `declared` inputs. `before` is the output of the entry point before it,
// and is empty for the first.
absl::StatusOr<Batch> TowerBatch(const TowerRows& piece, std::span<const schema::InputT> declared,
                                 std::span<const float> before = {});
absl::StatusOr<Batch> TowerBatch(const TowerRows& piece, const schema::EntryPoint& entry,
                                 std::span<const float> before = {});

}  // namespace gemcut
