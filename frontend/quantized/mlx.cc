// MLX: each row's codes as one stream in U32 words, with "scales" and, in the affine mode, "biases" for each group.
#include "frontend/quantized/mlx.h"

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/grouped.h"
#include "frontend/quantized/words.h"

namespace gemcut {
namespace {

constexpr int64_t kMxfp4Group = 32, kNvfp4Group = 16;

absl::Status PutMxfp4(PackedModule& module, const StoredTensor& codes, const StoredTensor& scales) {
  if (std::ranges::max(scales.bytes) == std::byte{0xFF})
    return module.Reject("scales", "holds a scale that is not finite");
  const auto assemble = [codes = codes.bytes, scales = scales.bytes, groups = scales.shape.back()](int64_t row,
                                                                                                   std::byte* stored) {
    for (int64_t group = row * groups; group < (row + 1) * groups; ++group) {
      *stored++ = scales[group];
      stored = InterleaveHalves(codes.subspan(group * kMxfp4Group / 2, kMxfp4Group / 2), stored);
    }
  };
  return module.PutWeight("mxfp4", {.shape = codes.shape, .assemble = assemble});
}

absl::Status RewriteMlx(PackedModule& module, const Settings& settings) {
  if (!module.Has("scales")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const MlxScheme scheme, MlxScheme::Of(settings, module.name()));
  ASSIGN_OR_RETURN(StoredTensor codes, module.Take("weight", "U32"));
  if (codes.shape.size() != 2 && codes.shape.size() != 3) return module.Misshapen(codes, "that of a matrix or a stack");
  const int64_t row_bytes = codes.shape.back() * 4;
  if (row_bytes * 8 % (scheme.bits * scheme.group) != 0)
    return module.Misshapen(codes, Cat("that of whole groups of ", scheme.group, " codes of ", scheme.bits, " bits"));
  codes.shape.back() = row_bytes * 8 / scheme.bits;
  std::vector<int64_t> grid = codes.shape;
  grid.back() /= scheme.group;
  const auto check = [&](const StoredTensor& numbers) {
    if (numbers.shape == grid) return absl::OkStatus();
    return module.Misshapen(numbers, Cat("[", absl::StrJoin(grid, ", "), "], as for the config's groups of ",
                                         scheme.group, " codes of ", scheme.bits, " bits"));
  };
  if (scheme.mode != "affine") {
    ASSIGN_OR_RETURN(const StoredTensor scales, module.Take("scales", "U8"));
    RETURN_IF_ERROR(check(scales));
    return scheme.mode == "mxfp4" ? PutMxfp4(module, codes, scales) : PutNvfp4(module, codes, "scales", scales.bytes);
  }
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales("scales"));
  ASSIGN_OR_RETURN(const Scales biases, module.TakeScales("biases"));
  RETURN_IF_ERROR(check(scales.tensor));
  RETURN_IF_ERROR(check(biases.tensor));
  const auto read_codes = [bytes = codes.bytes, row_bytes, bits = scheme.bits](int64_t row,
                                                                               std::span<uint8_t> unpacked) {
    UnpackCodes(&bytes[row * row_bytes], bits, unpacked);
  };
  return PutGrouped(module, {.shape = codes.shape,
                             .bits = scheme.bits,
                             .groups = grid.back(),
                             .read_codes = read_codes,
                             .scales = scales,
                             .biases = biases});
}

}  // namespace

// What a module's own entry leaves out is the mode's default, and not the whole model's setting.
absl::StatusOr<MlxScheme> MlxScheme::Of(const Settings& quantization, std::string_view module) {
  const Settings settings = quantization.IsObject(module) ? quantization.Under(module) : quantization;
  const std::string mode = settings.Text("mode").value_or("affine");
  const int64_t usual_group = mode == "mxfp4" ? kMxfp4Group : mode == "nvfp4" ? kNvfp4Group : 64;
  MlxScheme scheme = {.mode = mode,
                      .bits = static_cast<int>(settings.Integer("bits", 1, 64).value_or(4)),
                      .group = settings.Integer("group_size", 1, kMaxWidth).value_or(usual_group)};
  RETURN_IF_ERROR(settings.status());
  const auto refuse = [&](std::string_view what) { return Unsupported(settings.path(), what, kUseAnother); };
  if (mode != "affine" && mode != "mxfp4" && mode != "nvfp4") return refuse(Cat("MLX's mode ", Quoted(mode)));
  const bool is_known = mode == "affine"
                            ? scheme.bits >= 2 && scheme.bits <= 8 && scheme.bits != 7 && scheme.group % 32 == 0
                            : scheme.bits == 4 && scheme.group == usual_group;
  if (is_known) return scheme;
  return refuse(Cat("MLX's mode ", Quoted(mode), " with ", scheme.bits, " bits in groups of ", scheme.group));
}

absl::StatusOr<Rewrite> MlxFormat(const Settings& settings) {
  RETURN_IF_ERROR(MlxScheme::Of(settings, "").status());
  return [settings](PackedModule& module) { return RewriteMlx(module, settings); };
}

}  // namespace gemcut
