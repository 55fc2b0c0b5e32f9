// compressed-tensors: packed integers, NVFP4 and FP8, in any mixture.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/grouped.h"
#include "frontend/quantized/words.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

constexpr std::string_view kFormats[] = {"pack-quantized", "nvfp4-pack-quantized", "float-quantized", "naive-quantized",
                                         "mixed-precision"};

// Early versions saved zero points for symmetric weights too.
absl::Status DropZeroPoints(PackedModule& module) {
  if (!module.Has("weight_zero_point")) return absl::OkStatus();
  const std::string type(module.TypeOf("weight_zero_point"));
  ASSIGN_OR_RETURN(const StoredTensor points, module.Take("weight_zero_point", type));
  return std::ranges::max(points.bytes) == std::byte{0} ? absl::OkStatus() : module.Refuse("zero points for floats");
}

// Each row is a stream of codes in little-endian words. Sets the shape, the width and the reader, and returns the
// bytes.
absl::StatusOr<Bytes> TakeIntegerCodes(PackedModule& module, GroupedWeights& weights) {
  ASSIGN_OR_RETURN(const StoredTensor codes, module.TakeMatrix("weight_packed", "I32"));
  ASSIGN_OR_RETURN(const StoredTensor stated,
                   module.Take("weight_shape", module.TypeOf("weight_shape") == "I32" ? "I32" : "I64"));
  if (stated.shape != std::vector<int64_t>{2}) return module.Misshapen(stated, "[2]");
  std::vector<int64_t> shape(2);
  const size_t width = stated.bytes.size() / 2;
  for (size_t axis = 0; axis < 2; ++axis) std::memcpy(&shape[axis], &stated.bytes[axis * width], width);
  const int64_t row_bits = codes.shape[1] * 32;
  if (shape[0] != codes.shape[0] || shape[1] < 1 || shape[1] > row_bits) {
    return module.Reject("weight_shape",
                         Cat("says [", shape[0], ", ", shape[1], "], which weight_packed does not hold"));
  }
  if (shape[1] % 32 != 0) return module.Refuse(Cat("packed rows of ", shape[1], " weights (not a multiple of 32)"));
  // Versions of the library differ in how they pack other widths.
  const int64_t bits = row_bits / shape[1];
  if (bits != 2 && bits != 4 && bits != 8) return module.Refuse(Cat(bits, "-bit integer weights"));
  if (bits * shape[1] != row_bits) return module.Refuse("integer weights with padding in their words");
  weights.shape = shape;
  weights.bits = static_cast<int>(bits);
  weights.read_codes = [bytes = codes.bytes, row_bits, bits = weights.bits](int64_t row, std::span<uint8_t> unpacked) {
    UnpackCodes(&bytes[row * row_bits / 8], bits, unpacked);
  };
  return codes.bytes;
}

// They are packed as the codes are, but down the columns. Early versions saved them as signed bytes.
absl::Status TakeZeroPoints(PackedModule& module, GroupedWeights& weights) {
  if (!module.Has("weight_zero_point")) return absl::OkStatus();
  const bool is_packed = module.TypeOf("weight_zero_point") == "I32";
  ASSIGN_OR_RETURN(const StoredTensor points, module.Take("weight_zero_point", is_packed ? "I32" : "I8"));
  if (!is_packed && std::ranges::max(points.bytes) == std::byte{0}) return absl::OkStatus();
  const int bits = weights.bits, in_word = is_packed ? 32 / bits : 1, middle = 1 << (bits - 1);
  const int64_t groups = weights.groups, words = CeilDiv(weights.shape[0], in_word);
  if (points.shape != std::vector{words, groups}) return module.Misshapen(points, Cat("[", words, ", ", groups, "]"));
  const auto is_code = [=](std::byte point) { return (std::to_integer<int>(point) + middle) % 256 < 2 * middle; };
  if (!is_packed && !std::ranges::all_of(points.bytes, is_code))
    return module.Reject("weight_zero_point", Cat("holds a number of more than ", bits, " bits"));
  weights.zero_point = [=, bytes = points.bytes](int64_t row, int64_t group) {
    const int64_t index = (row / in_word * groups + group) * in_word + row % in_word;
    return is_packed ? CodeAt(bytes.data(), bits, index) : (std::to_integer<int>(bytes[index]) + middle) % 256;
  };
  return absl::OkStatus();
}

absl::Status RewriteIntegers(PackedModule& module, bool has_zero_points) {
  GroupedWeights weights = {.may_have_activation_order = module.Has("weight_g_idx")};
  ASSIGN_OR_RETURN(const Bytes codes, TakeIntegerCodes(module, weights));
  ASSIGN_OR_RETURN(weights.scales, module.TakeScales("weight_scale"));
  if (has_zero_points && !module.Has("weight_zero_point"))
    return module.Reject("weight_zero_point", "is missing, although the config's weights are not symmetric");
  const int64_t rows = weights.shape[0];
  weights.groups = std::max<int64_t>(weights.scales.size() / rows, 1);
  RETURN_IF_ERROR(TakeZeroPoints(module, weights));
  RETURN_IF_ERROR(TakeGroupIndices(module, "weight_g_idx", weights));
  if (weights.scales.size() <= rows && weights.bits == 4 && !weights.zero_point) {
    RETURN_IF_ERROR(module.PutWeight("i4", {.shape = weights.shape, .bytes = codes}));  // This is already its layout.
    return module.PutRowScales(weights.scales);
  }
  if (weights.scales.size() == 1 && rows > 1) return module.Refuse("one scale for a whole tensor of these integers");
  if (weights.scales.tensor.shape != std::vector{rows, weights.groups}) {
    return module.Misshapen(weights.scales.tensor, Cat("one for each group in [", rows, ", ", weights.shape[1], "]"));
  }
  return PutGrouped(module, std::move(weights));
}

absl::Status RewriteCompressed(PackedModule& module, std::span<const ScaleBlock> blocks, bool has_zero_points) {
  if (module.Has("weight_packed") && module.TypeOf("weight_packed") != "U8")
    return RewriteIntegers(module, has_zero_points);
  if (module.Has("weight_g_idx")) return module.Refuse("floats in activation order (g_idx)");
  RETURN_IF_ERROR(DropZeroPoints(module));
  if (module.HasPackedWeight()) return RewriteFp8(module, "weight_scale", blocks);
  if (!module.Has("weight_packed")) return absl::OkStatus();
  if (module.TypeOf("weight_scale") == "U8") return module.Refuse("MX weights");
  ASSIGN_OR_RETURN(const float divisor, module.TakeScalar("weight_global_scale"));
  if (!std::isnormal(divisor)) return module.Reject("weight_global_scale", "is too small to divide by");
  return RewriteNvfp4(module, "weight_packed", 1 / divisor);
}

absl::Status CheckFormat(const Settings& settings) {
  const auto refuse = [&](std::string_view what) { return Unsupported(settings.path(), what, kUseAnother); };
  if (settings.Has("transform_config")) return refuse("rotated weights (transform_config)");
  const std::string sparsity = settings.Under("sparsity_config").Text("format").value_or("dense");
  if (sparsity != "dense") return refuse(Cat("the sparse format ", Quoted(sparsity)));
  const std::optional<std::string> format = settings.Text("format");
  const bool only_caches = !settings.Has("config_groups");
  if (only_caches || !format || std::ranges::count(kFormats, *format) > 0) return absl::OkStatus();
  return refuse(Cat("the compressed-tensors format ", Quoted(*format)));
}

}  // namespace

absl::StatusOr<Rewrite> CompressedTensorsFormat(const Settings& settings) {
  RETURN_IF_ERROR(CheckFormat(settings));
  const Settings groups = settings.Under("config_groups");
  const std::vector<std::string> names = groups.Keys();
  if (names.size() > kMaxQuantizationRules)
    return OverLimit(settings.path(), "config_groups", names.size(), kMaxQuantizationRules);
  std::vector<ScaleBlock> blocks;
  size_t asymmetric = 0;
  for (const std::string& name : names) {
    if (groups.IsList(name)) continue;  // A preset's name, with its targets.
    const Settings weights = groups.Under(name).Under("weights");
    asymmetric += !weights.Flag("symmetric").value_or(true);
    if (weights.Has("block_structure")) blocks.push_back(ScaleBlock::Read(weights, "block_structure"));
    if (weights.Text("strategy") == "group" && weights.Text("type") == "float") {
      blocks.push_back({.rows = 1, .columns = weights.Integer("group_size", 1, kMaxWidth).value_or(1)});
    }
  }
  RETURN_IF_ERROR(settings.status());
  const bool has_zero_points = asymmetric > 0 && asymmetric == names.size();
  return [=](PackedModule& module) { return RewriteCompressed(module, blocks, has_zero_points); };
}

}  // namespace gemcut
