#include "backends/cpu/simd/codebook_lookup.h"

#include "backends/kernel/record_reader.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "runtime/platform/file.h"

namespace gemcut::cpu {
namespace {

using kernel::Int;

constexpr int kEntriesPerPermute = 64;       // Two registers of AVX-512.
constexpr int kMostEntriesToPermute = 1024;  // With more, two gathers are quicker.

// One more entry follows the last, since a gather reads two at once.
Val AddressOfEntries(const Codebook& codebook) {
  std::vector<uint16_t> table = kernel::LookupTableOf(codebook);
  table.push_back(0);
  return kernel::ConstantData(Cat("codebook.", codebook.name), AsText(std::as_bytes(std::span(table))));
}

// Permutes each part of the table by the indices' low bits, and chooses among the parts by the rest.
Val PermuteEntries(Val table, int count, Val indices) {
  const int half = count / 2;
  if (count == kEntriesPerPermute) {
    const Val low = Load(indices.type(), table);
    return kernel::Intrinsic("llvm.x86.avx512.vpermi2var.hi.512", indices.type(),
                             {low, indices, Load(indices.type(), table + 2 * half)});
  }
  const Val low = PermuteEntries(table, half, indices);
  const Val high = PermuteEntries(table + 2 * half, half, indices);
  return Select(Equal(indices & half, 0), low, high);
}

// Leaves the next entry in the upper half of each lane.
Val GatherEntries(Val table, Val indices) {
  const kernel::Type type = indices.type();
  if (indices.lanes() == 16) {
    return kernel::Intrinsic(
        "llvm.x86.avx512.mask.gather.dpi.512", type,
        {kernel::Broadcast(type, 0), table, indices, kernel::Broadcast(Int(1, 16), 1), kernel::Broadcast(Int(32), 2)});
  }
  return kernel::Intrinsic(
      "llvm.x86.avx2.gather.d.d.256", type,
      {kernel::Broadcast(type, 0), table, indices, kernel::Broadcast(type, -1), kernel::Broadcast(Int(8), 2)});
}

Val LoadEachEntry(Val table, Val indices) {
  llvm::SmallVector<mlir::Value> entries;
  for (int lane = 0; lane < indices.lanes(); ++lane) {
    entries.push_back(Load(Int(16), table + ZeroExtend(Int(64), Lane(indices, lane)) * 2).value());
  }
  return Val(kernel::Create<mlir::vector::FromElementsOp>(indices.type(), mlir::ValueRange(entries)));
}

}  // namespace

Val LookUpEntries(const Target& target, const Codebook& codebook, Val first, Val second) {
  const Val table = AddressOfEntries(codebook);
  const int count = static_cast<int>(codebook.entries.size());
  const int lanes = first.lanes();
  const bool has_gathers =
      lanes != 0 && (target.dot == DotInstruction::kMaddubs || target.dot == DotInstruction::kVnni);
  if (has_gathers && (lanes == 8 || count > kMostEntriesToPermute)) {
    const Val low = GatherEntries(table, first) & 0xFFFF;
    return low | GatherEntries(table, second) << 16;
  }
  const Val indices = Bitcast(Int(16, 2 * std::max(lanes, 1)), first | second << 16);
  return Bitcast(first.type(), has_gathers ? PermuteEntries(table, count, indices) : LoadEachEntry(table, indices));
}

}  // namespace gemcut::cpu
