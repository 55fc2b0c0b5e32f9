#include "backends/kernel/probes.h"

#include "backends/cpu/program.h"
#include "backends/cpu/simd/buffers.h"
#include "backends/cpu/simd/dot_product.h"
#include "backends/cpu/simd/instructions.h"

namespace gemcut::cpu {
namespace {

constexpr int64_t kProbeItems = 256;
constexpr int kStreams = 4;  // One stream leaves most of a core's requests to memory unused.
constexpr int kAheadBytes = 1024;
constexpr int kChains = 12;  // Enough to hide any instruction's latency, and few enough for 16 registers.

// Adds products of bytes to `sums`, with the target's fastest instruction.
Val DotStep(const Target& target, Val sums, Val bytes) {
  const int lanes = target.lanes;
  const Val a = Bitcast(kernel::Int(8, 4 * lanes), bytes);
  switch (target.dot) {
    case DotInstruction::kSdot:
      return kernel::Intrinsic("llvm.aarch64.neon.sdot", sums.type(), {sums, a, a});
    case DotInstruction::kSmmla:
      return kernel::Intrinsic("llvm.aarch64.neon.smmla", sums.type(), {sums, a, a});
    case DotInstruction::kVnni:
      return kernel::Intrinsic(Cat("llvm.x86.avx512.vpdpbusd.", 32 * lanes), sums.type(), {sums, a, a});
    case DotInstruction::kMaddubs: {
      const kernel::Type halves = kernel::Int(16, 2 * lanes);
      const char* name = lanes == 16 ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw";
      return Bitcast(sums.type(),
                     Bitcast(halves, sums) + kernel::Intrinsic(name, halves, {Bitcast(a.type(), sums), a}));
    }
    case DotInstruction::kPortable:
      break;
  }
  DotProduct dot(target, /*largest_code=*/15);
  dot.Add(sums, bytes);
  return sums + dot.Total();
}

// One work item's share of probes::kProducts. The results are stored in scratch, so that LLVM cannot drop them.
void EmitChains(kernel::Type type, Val item, Val scratch, int64_t products_per_step,
                llvm::function_ref<Val(Val)> step) {
  Vals chains(kChains);
  for (int i = 0; i < kChains; ++i)
    chains[i] = Convert(type, kernel::Broadcast(kernel::Int(32, mlir::cast<mlir::VectorType>(type).getNumElements()),
                                                Convert(kernel::Int(32), item + i)));
  chains = kernel::Fold("round", 0, probes::kProducts / kProbeItems / kChains / products_per_step, 1, chains,
                        [&](Val, Vals sums) {
                          for (Val& sum : sums) sum = step(sum);
                          return sums;
                        });
  for (int i = 0; i < kChains; ++i) Store(scratch + i * kCacheLineBytes, chains[i]);
}

void EmitStreams(const Target& target, Val buffer, Val item, Val scratch, bool fills) {
  constexpr int64_t kStreamBytes = probes::kBytes / kProbeItems / kStreams;
  const kernel::Type type = kernel::Int(32, target.lanes);
  const Val start = buffer + item * (kStreams * kStreamBytes);
  const Vals seen = kernel::Fold("offset", 0, kStreamBytes, kCacheLineBytes, {kernel::Broadcast(type, 1)},
                                 [&](Val offset, Vals bits) {
                                   for (int stream = 0; stream < kStreams; ++stream) {
                                     const Val line = start + offset + stream * kStreamBytes;
                                     if (fills) Store(line, bits[0]);
                                     if (!fills) Prefetch(line + kAheadBytes);
                                     for (int at = 0; at < kCacheLineBytes && !fills; at += 4 * target.lanes)
                                       bits[0] = bits[0] | Load(type, line + at);
                                   }
                                   return bits;
                                 });
  Store(scratch, seen[0]);
}

}  // namespace

absl::Status AddProbes(mlir::MLIRContext& context, const Target& target, Program& program) {
  return AddImage(context, target, NoDump, program, [&](mlir::ModuleOp code) {
    const auto add = [&](const char* name, llvm::function_ref<void(Val buffer, Val item, Val scratch)> emit) {
      EmitKernel(code, name, [&](mlir::ValueRange arguments) {
        emit(Load(kernel::Pointer(), Val(arguments[0])), Val(arguments[2]), Val(arguments[3]));
      });
      program.AddKernel(name, {.items_per_block = kProbeItems}).scratch_bytes = kChains * kCacheLineBytes;
    };
    add(probes::kFill,
        [&](Val buffer, Val item, Val scratch) { EmitStreams(target, buffer, item, scratch, /*fills=*/true); });
    add(probes::kRead,
        [&](Val buffer, Val item, Val scratch) { EmitStreams(target, buffer, item, scratch, /*fills=*/false); });
    add(probes::kFloats, [&](Val, Val item, Val scratch) {
      const Val half = kernel::Broadcast(kernel::F32(target.lanes), 0.5);
      // Arm's FMA accumulates in place, so the chain must be the addend, or each step would need a copy.
      const Val factor =
          Convert(half.type(), kernel::Broadcast(kernel::Int(32, target.lanes), Convert(kernel::Int(32), item)));
      EmitChains(half.type(), item, scratch, target.lanes,
                 [&](Val x) { return target.has_fma ? FusedMultiplyAdd(factor, half, x) : x * half + half; });
    });
    add(probes::kIntegers, [&](Val, Val item, Val scratch) {
      const Val bytes = kernel::Broadcast(kernel::Int(32, target.lanes), Convert(kernel::Int(32), item));
      const int products = target.lanes * (target.dot == DotInstruction::kSmmla ? 8 : 4);
      EmitChains(bytes.type(), item, scratch, products, [&](Val sums) { return DotStep(target, sums, bytes); });
    });
  });
}

}  // namespace gemcut::cpu
