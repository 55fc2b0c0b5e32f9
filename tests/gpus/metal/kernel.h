// A kernel's source, compiled by clang against include/metal_stdlib, and run with a fiber for each thread.
#pragma once

#include <span>
#include <vector>

#include "tests/gpus/metal/objects.h"

namespace gemcut::test_metal {

inline constexpr int kBufferSlots = 31;
inline constexpr int kSimdWidth = 32;

// What one thread is given, as the words of an array.
struct Invocation {
  std::array<Word, kBufferSlots> buffers;
  std::array<Word, 3> group;
  Word thread;
};

struct Kernel {
  struct Parameter {
    Word slot;
    bool is_written;
  };

  std::string name;
  std::vector<Parameter> buffers;
  void (*run)(const Invocation*) = nullptr;
  std::span<std::byte> shared_memory;
  Word checksum = 0;  // Of the source.
};

// Gives the compiler's messages if it fails.
std::string Compile(std::string source, bool fast_math, Kernel& kernel);

// Each thread runs as far as it can before the next starts, so a missing barrier gives wrong results.
void RunThreadgroup(const Kernel& kernel, Invocation invocation, int threads);

}  // namespace gemcut::test_metal
