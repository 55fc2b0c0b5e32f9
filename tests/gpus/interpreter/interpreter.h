// Runs compute shaders in SPIR-V on the host, for any size of subgroup and any shape of cooperative matrix, and refuses
// what Vulkan leaves undefined.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace gemcut::interpreter {

// A product of m x k by k x n: of f16 into f32, or of 8-bit integers into 32-bit ones. Sizes are 8, 16 or 32.
struct MatrixShape {
  uint32_t m, n, k;
  bool integers;
  bool operator==(const MatrixShape&) const = default;
};

struct Gpu {
  uint32_t subgroup_size;
  std::vector<MatrixShape> matrices;
  uint64_t most_rounds = UINT64_MAX;  // The limit on loop iterations, summed over a workgroup.
};

struct Dispatch {
  uint32_t workgroups[3];
  std::vector<std::span<std::byte>> bindings;
  std::span<std::byte> push_constants;
};

// What a shader did wrong, or what it needs that the interpreter lacks.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Program;

// Takes a module that passes spirv-val. Both calls throw a Fault that names the instruction.
std::shared_ptr<const Program> Decode(std::span<const uint32_t> module, const Gpu& gpu);
void Run(const Program& program, const Dispatch& dispatch);

}  // namespace gemcut::interpreter
