// compressed-tensors: W4A16, NVFP4 and FP8, in any mixture.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/quantized/formats.h"

namespace gemcut {
namespace {

constexpr std::string_view kFormats[] = {"pack-quantized", "nvfp4-pack-quantized", "float-quantized", "naive-quantized",
                                         "mixed-precision"};
constexpr std::string_view kZeroPoints = "asymmetric weights (zero points)";

constexpr int64_t kInt4Block = 32;  // The block size of "i4_f16" and its like.

// Early versions saved zero points for symmetric weights too. Those in I32 words are biased, so 0 is not zero.
absl::Status DropZeroPoints(PackedModule& module) {
  if (!module.Has("weight_zero_point")) return absl::OkStatus();
  const std::string type(module.TypeOf("weight_zero_point"));
  ASSIGN_OR_RETURN(const StoredTensor points, module.Take("weight_zero_point", type));
  return type != "I32" && std::ranges::max(points.bytes) == std::byte{0} ? absl::OkStatus()
                                                                         : module.Refuse(kZeroPoints);
}

// Each little-endian word holds eight codes, lowest first, which is already the byte layout of "i4".
absl::StatusOr<StoredTensor> TakeInt4Codes(PackedModule& module) {
  ASSIGN_OR_RETURN(StoredTensor codes, module.TakeMatrix("weight_packed", "I32"));
  ASSIGN_OR_RETURN(const StoredTensor stated,
                   module.Take("weight_shape", module.TypeOf("weight_shape") == "I32" ? "I32" : "I64"));
  if (stated.shape != std::vector<int64_t>{2}) return module.Misshapen(stated, "[2]");
  std::array<int64_t, 2> shape = {};
  const size_t width = stated.bytes.size() / 2;
  for (size_t axis = 0; axis < 2; ++axis) std::memcpy(&shape[axis], &stated.bytes[axis * width], width);
  const int64_t row_bits = codes.shape[1] * 32;
  if (shape[0] != codes.shape[0] || shape[1] < 1 || shape[1] > row_bits) {
    return module.Reject("weight_shape",
                         Cat("says [", shape[0], ", ", shape[1], "], which weight_packed does not hold"));
  }
  if (row_bits / shape[1] != 4) return module.Refuse(Cat(row_bits / shape[1], "-bit integer weights"));
  codes.shape[1] = shape[1];
  if (row_bits == 4 * shape[1]) return codes;
  return module.Refuse(Cat("packed rows of ", shape[1], " weights (not a multiple of ", kInt4Block, ")"));
}

absl::Status RewriteInt4(PackedModule& module) {
  ASSIGN_OR_RETURN(const StoredTensor codes, TakeInt4Codes(module));
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales("weight_scale"));
  const int64_t rows = codes.shape[0];
  const int64_t columns = codes.shape[1];
  if (scales.size() <= rows) {
    RETURN_IF_ERROR(module.PutWeight("i4", codes));
    return module.PutRowScales(scales);
  }
  const std::vector<int64_t>& grid = scales.tensor.shape;
  if (grid.size() != 2 || grid[0] != rows || columns % grid[1] != 0) {
    return module.Misshapen(scales.tensor, Cat("one for each group in [", rows, ", ", columns, "]"));
  }
  const int64_t group = columns / grid[1];
  if (group % kInt4Block != 0)
    return module.Refuse(Cat("groups of ", group, " weights (not a multiple of ", kInt4Block, ")"));
  const Encoding& scale_type = *scales.tensor.encoding;
  const auto assemble = [codes = codes.bytes, scales = scales.tensor.bytes, width = scale_type.block_bytes, columns,
                         group](int64_t row, std::byte* stored) {
    for (int64_t i = row * columns; i < (row + 1) * columns; i += kInt4Block) {
      stored = std::copy_n(&scales[i / group * width], width, stored);
      stored = std::copy_n(&codes[i / 2], kInt4Block / 2, stored);
    }
  };
  return module.PutWeight(Cat("i4_", scale_type.name), {.shape = codes.shape, .assemble = assemble});
}

absl::Status RewriteCompressed(PackedModule& module, std::span<const ScaleBlock> blocks) {
  if (module.Has("weight_g_idx")) return module.Refuse("groups in activation order (g_idx)");
  RETURN_IF_ERROR(DropZeroPoints(module));
  if (module.HasPackedWeight()) return RewriteFp8(module, "weight_scale", blocks);
  if (!module.Has("weight_packed")) return absl::OkStatus();
  if (module.TypeOf("weight_packed") != "U8") return RewriteInt4(module);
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
  // One group of several may be a vision tower's. If not, the zero points themselves are refused.
  if (asymmetric > 0 && asymmetric == names.size()) return Unsupported(settings.path(), kZeroPoints, kUseAnother);
  return [blocks](PackedModule& module) { return RewriteCompressed(module, blocks); };
}

}  // namespace gemcut
