// How a medium is cut into the pieces that a tower reads, and the text that stands around its soft tokens. Each scheme
// follows a processor of transformers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/media/medium.h"

namespace gemcut {

struct MediumLayout {
  // A rectangle of an image, and the size that it is stretched to.
  struct Crop {
    int64_t left, top;
    ImageSize size, resized;
  };
  // The samples of a sound from `begin` up to `end`.
  struct Clip {
    int64_t begin, end;
  };
  // Soft tokens with no other token among them.
  struct Run {
    std::string before;
    int64_t soft_tokens;
  };

  std::vector<ImageSize> resizes;  // The whole image takes each of these sizes in turn, before it is cropped.
  std::vector<Crop> crops;
  std::vector<Clip> clips;
  std::vector<Run> runs;  // The soft tokens of the pieces fill these, in order.
  std::string after;
};

// What a chat template writes for a medium.
std::string_view MarkerOf(schema::Scheme scheme);
// The token that stands at each of a run's positions.
std::string_view PlaceholderOf(schema::Scheme scheme);

// Refuses settings that the functions below could not work with.
absl::Status CheckProcessor(const schema::TowerT& tower);

MediumLayout LayOutImage(const schema::TowerT& tower, ImageSize size);
// Refuses a sound that is too short for one soft token.
absl::StatusOr<MediumLayout> LayOutSound(const schema::TowerT& tower, int64_t samples);
absl::StatusOr<MediumLayout> LayOut(const schema::TowerT& tower, const Medium& medium);

// The most rows that a piece can have.
int64_t MostRows(const schema::TowerT& tower);

}  // namespace gemcut
