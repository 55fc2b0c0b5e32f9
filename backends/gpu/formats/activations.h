// Reads and writes the lines of a tensor of f32, q8 or i8, in a buffer or in shared memory.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

class Activations {
 public:
  Activations(Workgroup& workgroup, Memory memory, mlir::Type type)
      : workgroup_(&workgroup), memory_(memory), type_(type), width_(ir::LastAxis(type)) {}

  bool is_quantized() const { return ir::IsQuantized(type_); }
  bool is_whole() const { return ir::IsI8(type_); }

  // Loads a run's words: 32 floats, with zeros past the end of the line, or eight of codes and then its summary.
  Vals Fetch(Val line, Val run) const;
  int FetchedWords() const { return is_quantized() ? kQuadsPerRun + 2 : kRunInputs; }

  // Of a quantized run. In i8, adding the scale to a result makes it NaN if an element was.
  struct Summary {
    Val scale;
    Val sums[2];  // Of the codes of each half.
    Val SumOf(int group, int groups) const { return groups == 1 ? sums[0] + sums[1] : sums[group]; }
  };
  static Summary SummaryOf(llvm::ArrayRef<Val> fetched);

  // The 32 values of a run of f32 or q8, times any factor.
  Vals Floats(llvm::ArrayRef<Val> fetched, std::optional<Val> factor = std::nullopt) const;

  // Stores four floats, if `is_real`, as far as the line goes. To be quantized, the quads of a run must be with a team
  // of eight threads, and every thread must get here.
  void StoreQuad(Val line, Val quad, const Vals& x, Val is_real) const;

 private:
  Val SummaryAt(Val line, Val run) const;
  void Quantize(Val line, Val quad, const Vals& x, Val is_real) const;

  Workgroup* workgroup_;
  Memory memory_;
  mlir::Type type_;
  int64_t width_;
};

// The bits of the largest magnitude among these values of each thread of a team of eight, or of a NaN if one is.
Val LargestOfRun(Workgroup& workgroup, const Vals& x);

}  // namespace gemcut::gpu
