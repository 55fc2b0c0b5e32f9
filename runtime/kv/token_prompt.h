// A tokenized prompt: everything that determines its keys and values, and so everything that a prefix cache is keyed
// on.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace gemcut {

class Medium;

// Positions whose tokens are placeholders for other content, such as an image.
struct PromptSpan {
  int64_t begin, end;
  std::array<uint8_t, 32> hash;  // Of the content. It must resist collisions, as SHA-256 does.
  bool is_unsplittable = false;  // Its rows attend to each other, so they must run in one step.

  bool operator==(const PromptSpan&) const = default;
};

// The spans from `begin` to `end` take this medium's soft tokens, in order.
struct PromptMedium {
  int64_t begin, end;
  std::shared_ptr<const Medium> medium;
};

struct TokenPrompt {
  std::vector<int32_t> tokens;
  std::vector<PromptSpan> spans = {};    // In order, and not overlapping.
  std::vector<PromptMedium> media = {};  // Likewise.
  std::string adapter = {};              // Identifies an adapter's weights. Empty for the base model.
  std::string salt = {};                 // Keeps apart the caches of clients that must not learn each other's prompts.

  // The unsplittable span that holds `position`, or null.
  const PromptSpan* UnsplittableAt(int64_t position) const {
    const auto span = std::ranges::upper_bound(spans, position, {}, &PromptSpan::end);
    return span != spans.end() && span->begin <= position && span->is_unsplittable ? &*span : nullptr;
  }

  // The last position, up to `position`, at which a step may begin or end.
  int64_t CutAtOrBefore(int64_t position) const {
    const PromptSpan* span = UnsplittableAt(position);
    return span == nullptr ? position : span->begin;
  }

  // The medium that holds `position`, or null.
  const PromptMedium* MediumAt(int64_t position) const {
    const auto medium = std::ranges::upper_bound(media, position, {}, &PromptMedium::end);
    return medium != media.end() && medium->begin <= position ? &*medium : nullptr;
  }

  // Where the first medium that begins after `position` does, or INT64_MAX.
  int64_t NextMediumAfter(int64_t position) const {
    const auto medium = std::ranges::upper_bound(media, position, {}, &PromptMedium::begin);
    return medium == media.end() ? INT64_MAX : medium->begin;
  }
};

}  // namespace gemcut
