// GPTQ, as AutoGPTQ and GPTQModel save it: codes as [in * bits / 32, out], and zero points as [groups, out * bits /
// 32].

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/grouped.h"
#include "frontend/quantized/words.h"

namespace gemcut {
namespace {

// The first format stores each zero point less 1. The libraries differ in what that makes of a zero point of 0.
enum class StoredZeros {
  kAsTheyAre,
  kLessOne,          // It wraps around.
  kLessOneWordwise,  // It borrows from the next in its word. GPTQModel does this, except for 3 bits.
};

bool IsGptqWidth(int64_t bits) { return bits == 2 || bits == 3 || bits == 4 || bits == 8; }

int ReadZeroPoint(const std::byte* stream, int bits, int64_t index, StoredZeros form) {
  const uint32_t mask = (1U << bits) - 1;
  if (form != StoredZeros::kLessOneWordwise || bits == 3) {
    return (CodeAt(stream, bits, index) + (form == StoredZeros::kAsTheyAre ? 0 : 1)) & mask;
  }
  uint32_t word = 0;
  std::memcpy(&word, stream + index * bits / 32 * sizeof word, sizeof word);
  return (word + UINT32_MAX / mask) >> index * bits % 32 & mask;
}

// The shapes give the width and the groups, since GPTQModel's `dynamic` may change both for any module.
absl::Status RewriteGptq(PackedModule& module, StoredZeros form, bool activation_order) {
  if (!module.Has("qweight")) return absl::OkStatus();
  if (module.IsTable()) return module.Refuse("a table in GPTQ's packing");
  if (module.IsExperts()) module.DropZeroBias();  // AutoGPTQ gives every linear one.
  ASSIGN_OR_RETURN(const StoredTensor codes, module.TakeMatrix("qweight", "I32"));
  ASSIGN_OR_RETURN(const StoredTensor zeros, module.TakeMatrix("qzeros", "I32"));
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales("scales"));
  const int64_t groups = zeros.shape[0], rows = codes.shape[1];
  if (scales.tensor.shape != std::vector{groups, rows})
    return module.Misshapen(scales.tensor, Cat("[", groups, ", ", rows, "]"));
  if (zeros.shape[1] * 32 % rows != 0) return module.Misshapen(zeros, Cat("that of ", rows, " codes for each group"));
  if (!IsGptqWidth(zeros.shape[1] * 32 / rows))
    return module.Refuse(Cat("GPTQ with ", zeros.shape[1] * 32 / rows, " bits"));
  const auto bits = static_cast<int>(zeros.shape[1] * 32 / rows);
  if (codes.shape[0] * 32 % bits != 0) return module.Misshapen(codes, Cat("that of whole codes of ", bits, " bits"));
  const auto read_codes = [columns = WordColumns(codes), bits](int64_t row, std::span<uint8_t> unpacked) {
    UnpackCodes(std::as_bytes(columns[row]).data(), bits, unpacked);
  };
  const auto zero_point = [bytes = zeros.bytes, bits, rows, form](int64_t row, int64_t group) {
    return ReadZeroPoint(bytes.data(), bits, group * rows + row, form);
  };
  GroupedWeights weights = {.shape = {rows, codes.shape[0] * 32 / bits},
                            .bits = bits,
                            .groups = groups,
                            .read_codes = read_codes,
                            .scales = scales,
                            .scales_by_group = true,
                            .zero_point = zero_point,
                            .may_have_activation_order = activation_order && groups > 1};
  if (weights.may_have_activation_order && !module.Has("g_idx"))
    return module.Reject("g_idx", "is missing, although the config says desc_act");
  RETURN_IF_ERROR(TakeGroupIndices(module, "g_idx", weights));
  return PutGrouped(module, std::move(weights));
}

bool IsFromGptqModel(const Settings& settings) {
  return std::ranges::any_of(settings.Under("meta").Texts("quantizer"),
                             [](const std::string& tool) { return tool.starts_with("gptqmodel"); });
}

}  // namespace

absl::Status CheckGptqModelExtras(const Settings& settings) {
  const auto refuse = [&](std::string_view what) { return Unsupported(settings.path(), what, kUseAnother); };
  const std::string words = settings.Text("pack_dtype").value_or("int32");
  if (!words.ends_with("int32")) return refuse(Cat("the pack_dtype ", Quoted(words)));
  if (settings.Has("rotation")) return refuse("rotated weights (rotation)");
  if (settings.Has("adapter")) return refuse("a low-rank correction of the weights (adapter)");
  return settings.status();
}

absl::StatusOr<Rewrite> GptqFormat(const Settings& settings) {
  const auto refuse = [&](std::string_view what) { return Unsupported(settings.path(), what, kUseAnother); };
  std::string packing = settings.Text("format").value_or(settings.Text("checkpoint_format").value_or("gptq"));
  absl::AsciiStrToLower(&packing);
  if (settings.Flag("is_marlin_format") == true) packing = "marlin";
  if (packing != "gptq" && packing != "gptq_v2") return refuse(Cat("GPTQ's packing ", Quoted(packing)));
  const int64_t bits = settings.Integer("bits", 1, 64).value_or(4);
  if (!IsGptqWidth(bits)) return refuse(Cat("GPTQ with ", bits, " bits"));
  const StoredZeros form = packing == "gptq_v2"        ? StoredZeros::kAsTheyAre
                           : IsFromGptqModel(settings) ? StoredZeros::kLessOneWordwise
                                                       : StoredZeros::kLessOne;
  const bool activation_order = settings.Flag("desc_act").value_or(false);
  RETURN_IF_ERROR(CheckGptqModelExtras(settings));
  return [=](PackedModule& module) { return RewriteGptq(module, form, activation_order); };
}

}  // namespace gemcut
