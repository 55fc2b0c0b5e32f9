// The sizes that the compiler's kernels and the runtime must agree on.
#pragma once

#include <cstdint>

namespace gemcut {

// The positions in one page of a KV cache. An artifact records it as `page_tokens`, which is what the runtime reads.
inline constexpr int64_t kPageTokens = 64;

// In a step of at most this many rows, a GPU runs batch-invariant shaders. A round of speculative decoding fits in such
// a step, so speculation changes no token.
inline constexpr int kFewRows = 16;

// A sequence can always be rewound by this many tokens, which covers the draft tokens of such a step.
inline constexpr int64_t kShortRewind = kFewRows - 1;

// The most rows of one sequence in a step, unless the user gives --chunk.
inline constexpr int64_t kDefaultChunk = 512;

}  // namespace gemcut
