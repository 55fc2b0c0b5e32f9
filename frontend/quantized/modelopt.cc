// NVIDIA's ModelOpt: NVFP4 and FP8.

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/quantized/formats.h"

namespace gemcut {
namespace {

constexpr std::string_view kAlgorithms[] = {"NVFP4",     "W4A16_NVFP4",    "FP8", "FP8_PER_CHANNEL_PER_TOKEN",
                                            "FP8_PB_WO", "MIXED_PRECISION"};

absl::Status RewriteModelOpt(PackedModule& module) {
  if (module.Has("pre_quant_scale")) return module.Refuse("AWQ's or SmoothQuant's scaling of inputs (pre_quant_scale)");
  if (!module.HasPackedWeight()) return absl::OkStatus();
  constexpr ScaleBlock kBlock;
  if (module.TypeOf("weight") != "U8") return RewriteFp8(module, "weight_scale", {&kBlock, 1});
  if (module.Has("weight_scale") && module.TypeOf("weight_scale") != "F8_E4M3")
    return module.Refuse("4-bit weights other than NVFP4");
  ASSIGN_OR_RETURN(const float tensor_scale, module.TakeScalar("weight_scale_2"));
  return RewriteNvfp4(module, "weight", tensor_scale);
}

}  // namespace

absl::StatusOr<Rewrite> ModelOptFormat(const Settings& settings) {
  const std::optional<std::string> algorithm = settings.Text("quant_algo");  // None if only the KV cache is quantized.
  RETURN_IF_ERROR(settings.status());
  if (!algorithm || std::ranges::count(kAlgorithms, *algorithm) > 0) return RewriteModelOpt;
  return Unsupported(settings.path(), Cat("ModelOpt's ", Quoted(*algorithm)), kUseAnother);
}

}  // namespace gemcut
