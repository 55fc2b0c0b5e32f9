// AutoAWQ's GEMM packing: 4-bit codes as [in, out / 8], and zero points likewise for each group.

#include "absl/strings/ascii.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/grouped.h"
#include "frontend/quantized/words.h"

namespace gemcut {
namespace {

constexpr int kAwqBits = 4, kRowsInWord = 8;

// A word has its even rows first, and then its odd ones.
int NibbleOfRow(int64_t row) { return static_cast<int>(row % kRowsInWord / 2 + row % 2 * 4); }

absl::Status RewriteAwq(PackedModule& module) {
  if (!module.Has("qweight")) return absl::OkStatus();
  if (module.IsTable()) return module.Refuse("a table in AWQ's packing");
  ASSIGN_OR_RETURN(const StoredTensor codes, module.TakeMatrix("qweight", "I32"));
  ASSIGN_OR_RETURN(const StoredTensor zeros, module.TakeMatrix("qzeros", "I32"));
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales("scales"));
  const int64_t groups = zeros.shape[0], rows = codes.shape[1] * kRowsInWord;
  if (zeros.shape[1] != codes.shape[1]) return module.Misshapen(zeros, Cat("[groups, ", codes.shape[1], "]"));
  if (scales.tensor.shape != std::vector{groups, rows})
    return module.Misshapen(scales.tensor, Cat("[", groups, ", ", rows, "]"));
  const auto read_codes = [columns = WordColumns(codes)](int64_t row, std::span<uint8_t> unpacked) {
    std::ranges::transform(columns[row / kRowsInWord], unpacked.begin(),
                           [shift = kAwqBits * NibbleOfRow(row)](uint32_t word) { return word >> shift & 15; });
  };
  const auto zero_point = [bytes = zeros.bytes, rows](int64_t row, int64_t group) {
    return CodeAt(bytes.data(), kAwqBits, group * rows + row - row % kRowsInWord + NibbleOfRow(row));
  };
  return PutGrouped(module, {.shape = {rows, codes.shape[0]},
                             .bits = kAwqBits,
                             .groups = groups,
                             .read_codes = read_codes,
                             .scales = scales,
                             .scales_by_group = true,
                             .zero_point = zero_point});
}

}  // namespace

absl::StatusOr<Rewrite> AwqFormat(const Settings& settings) {
  const auto refuse = [&](std::string_view what) { return Unsupported(settings.path(), what, kUseAnother); };
  for (const char* key : {"version", "format", "checkpoint_format"}) {
    const std::string packing = absl::AsciiStrToLower(settings.Text(key).value_or("gemm"));
    if (packing != "gemm") return refuse(Cat("AWQ's packing ", Quoted(packing)));
  }
  if (settings.Text("backend") == "llm-awq") return refuse("the packing of llm-awq");
  const int64_t bits = settings.Integer(settings.Has("w_bit") ? "w_bit" : "bits", 1, 64).value_or(kAwqBits);
  if (bits != kAwqBits) return refuse(Cat("AWQ with ", bits, " bits"));
  RETURN_IF_ERROR(CheckGptqModelExtras(settings));
  return RewriteAwq;
}

}  // namespace gemcut
