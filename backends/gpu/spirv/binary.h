// The numbers in a SPIR-V binary, as the specification gives them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gemcut::gpu {

inline constexpr size_t kHeaderWords = 5;
inline constexpr size_t kBoundWord = 3;  // Holds one more than the highest id.

enum Opcode : uint32_t {
  kName = 5,
  kString = 7,
  kLine = 8,
  kExtension = 10,
  kExtInstImport = 11,
  kExtInst = 12,
  kFunctionCall = 57,
  kDecorate = 71,
  kMemberDecorate = 72,
};

}  // namespace gemcut::gpu
