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

constexpr std::string_view kModes[] = {"affine", "mxfp4", "mxfp8", "nvfp4"};
constexpr int64_t kMxGroup = 32, kNvfp4Group = 16;

// The width and the groups that a mode has unless the config says otherwise. Only "affine" can have others.
MlxScheme UsualScheme(const std::string& mode) {
  return {.mode = mode,
          .bits = mode == "mxfp8" ? 8 : 4,
          .group = mode == "affine" ? 64 : (mode == "nvfp4" ? kNvfp4Group : kMxGroup)};
}

bool IsKnown(const MlxScheme& scheme) {
  if (scheme.mode != "affine") return std::ranges::count(kModes, scheme.mode) > 0 && scheme == UsualScheme(scheme.mode);
  return scheme.bits >= 2 && scheme.bits <= 8 && scheme.bits != 7 && scheme.group % 32 == 0;
}

// The scheme that packs rows of `columns` weights into the module's tensors, if there is one.
std::optional<MlxScheme> SchemeOfShapes(const PackedModule& module, int64_t columns) {
  const int64_t row_bits = module.RowLengthOf("weight") * 32, groups = module.RowLengthOf("scales");
  if (columns == 0 || groups == 0 || columns % groups != 0 || row_bits % columns != 0 || row_bits / columns > 8)
    return std::nullopt;
  MlxScheme scheme = {.mode = "affine", .bits = static_cast<int>(row_bits / columns), .group = columns / groups};
  if (module.TypeOf("scales") == "U8") scheme.mode = scheme.group == kNvfp4Group ? "nvfp4" : Cat("mxfp", scheme.bits);
  return IsKnown(scheme) ? std::optional(scheme) : std::nullopt;
}

absl::Status PutMx(PackedModule& module, const MlxScheme& scheme, const StoredTensor& codes,
                   const StoredTensor& scales) {
  if (std::ranges::max(scales.bytes) == std::byte{0xFF})
    return module.Reject("scales", "holds a scale that is not finite");
  const auto assemble = [codes = codes.bytes, scales = scales.bytes, groups = scales.shape.back(), bits = scheme.bits](
                            int64_t row, std::byte* stored) {
    for (int64_t group = row * groups; group < (row + 1) * groups; ++group) {
      *stored++ = scales[group];
      const Bytes packed = codes.subspan(group * kMxGroup * bits / 8, kMxGroup * bits / 8);
      stored = bits == 4 ? InterleaveHalves(packed, stored) : std::ranges::copy(packed, stored).out;
    }
  };
  return module.PutWeight(scheme.mode, {.shape = codes.shape, .assemble = assemble});
}

absl::Status RewriteMlx(PackedModule& module, const Settings& settings, int64_t columns) {
  if (!module.Has("scales")) return absl::OkStatus();
  ASSIGN_OR_RETURN(MlxScheme scheme, MlxScheme::Of(settings, module.name()));
  // As in mlx-lm, shapes come before the whole model's settings, since a mix may not list its modules by these names.
  if (!settings.Has(module.name())) scheme = SchemeOfShapes(module, columns).value_or(scheme);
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
    if (scheme.mode == "nvfp4") return PutNvfp4(module, codes, "scales", scales.bytes);
    return PutMx(module, scheme, codes, scales);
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
  MlxScheme scheme = UsualScheme(mode);
  scheme.bits = static_cast<int>(settings.Integer("bits", 1, 64).value_or(scheme.bits));
  scheme.group = settings.Integer("group_size", 1, kMaxWidth).value_or(scheme.group);
  RETURN_IF_ERROR(settings.status());
  const auto refuse = [&](std::string_view what) { return Unsupported(settings.path(), what, kUseAnother); };
  if (std::ranges::count(kModes, mode) == 0) return refuse(Cat("MLX's mode ", Quoted(mode)));
  if (IsKnown(scheme)) return scheme;
  return refuse(Cat("MLX's mode ", Quoted(mode), " with ", scheme.bits, " bits in groups of ", scheme.group));
}

absl::StatusOr<Rewrite> MlxFormat(const Settings& settings, InputsOf inputs_of) {
  RETURN_IF_ERROR(MlxScheme::Of(settings, "").status());
  return [=](PackedModule& module) { return RewriteMlx(module, settings, inputs_of(module.name())); };
}

}  // namespace gemcut
