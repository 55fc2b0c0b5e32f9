// Reads and writes the head rows of a tensor of f32, q8 or i8, in a buffer or in shared memory.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

// What a kernel has to compute of a result that it stores by quads. The rest is done as the quads are stored: any
// `quantize`, and a `hadamard` just before that, for which the threads of a subblock exchange their values.
struct QuadSource {
  explicit QuadSource(mlir::Value result);

  // Every thread must call this with its quad of `value`, and pass what it returns to StoreQuad.
  Vals Finish(Workgroup& workgroup, Vals x) const;

  mlir::Value value;
  bool is_rotated = false;
};

class Activations {
 public:
  Activations(Workgroup& workgroup, Memory memory, mlir::Type type)
      : workgroup_(&workgroup), memory_(memory), type_(type), width_(ir::LastAxis(type)) {}

  bool is_quantized() const { return ir::IsQuantized(type_); }
  bool is_i8() const { return ir::IsI8(type_); }

  // Loads a subblock: 32 floats, with zeros past the end of the head row, or eight words of codes and two of summary.
  Vals Fetch(Val head_row, Val subblock) const;
  int FetchedWords() const { return is_quantized() ? kQuadsPerSubblock + 2 : kSubblockInputs; }

  // The scale and the sums of a quantized subblock. In i8, adding the scale to a result makes it NaN if an element was.
  struct Summary {
    Val scale;
    Val sums[2];  // The sum of the codes in each half.
    Val SumOf(int group, int groups) const { return groups == 1 ? sums[0] + sums[1] : sums[group]; }
  };
  static Summary SummaryOf(llvm::ArrayRef<Val> fetched);

  // The 32 values of a subblock of f32 or q8, times any factor.
  Vals Floats(llvm::ArrayRef<Val> fetched, std::optional<Val> factor = std::nullopt) const;

  // Stores four floats if `in_bounds`, stopping at the end of the head row. To be quantized, a subblock's eight quads
  // must be in one cluster of eight threads, and every thread must get here.
  void StoreQuad(Val head_row, Val quad, const Vals& x, Val in_bounds) const;

 private:
  Val SummaryAt(Val head_row, Val subblock) const;
  void Quantize(Val head_row, Val quad, const Vals& x, Val in_bounds) const;

  Workgroup* workgroup_;
  Memory memory_;
  mlir::Type type_;
  int64_t width_;
};

// The bits of the largest magnitude in `x` over a cluster of eight threads, or of a NaN if there is one.
Val SubblockAbsMax(Workgroup& workgroup, const Vals& x);

}  // namespace gemcut::gpu
