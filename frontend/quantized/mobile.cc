// Gemma 4's mobile QAT: integers of 2, 4 or 8 bits, with fixed steps for each linear's input and output.

#include "frontend/checkpoint/errors.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/widths.h"

namespace gemcut {
namespace {

// A row's bytes alone do not tell 2 bits from 4, so a wrong rule would show only as a wrong shape, far from its cause.
std::optional<int64_t> ExpectedColumns(std::string_view module, const ModelConfig& model) {
  const size_t layers = module.find("layers.");
  if (layers == std::string_view::npos) {
    return module.ends_with("embed_tokens_per_layer") ? std::ssize(model.layers) * model.per_layer_size
                                                      : model.hidden_size;
  }
  const std::optional<int64_t> index = TensorName::Parse(module.substr(layers), "layers.").layer;
  if (!index || *index >= std::ssize(model.layers)) return std::nullopt;
  const LayerConfig& layer = model.layers[*index];
  if (module.ends_with(".o_proj")) return layer.query_heads * layer.head_dim;
  if (module.ends_with(".down_proj")) return layer.feed_forward_size;
  return module.ends_with(".per_layer_projection") ? model.per_layer_size : model.hidden_size;
}

absl::StatusOr<StoredTensor> TakeCodes(PackedModule& module, std::string_view parameter, int bits,
                                       const ModelConfig& model) {
  const std::string type(module.TypeOf(parameter));
  ASSIGN_OR_RETURN(StoredTensor codes, module.TakeMatrix(parameter, type));
  const int64_t columns = codes.shape[1] * 8 / bits;
  const int64_t expected = ExpectedColumns(module.name(), model).value_or(columns);
  if (type != (bits == 8 ? "I8" : "U8") || columns != expected) {
    return module.Reject(parameter,
                         Cat("has rows of ", codes.shape[1], " ", Quoted(type), ", but config.json gives it ", expected,
                             " weights of ", bits, " bits, by the order of its module_quant_configs"));
  }
  codes.shape[1] = columns;
  return codes;
}

absl::Status PutTableScales(PackedModule& module, const std::vector<int64_t>& table) {
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales("embedding_scale"));
  const std::vector<int64_t>& grid = scales.tensor.shape;
  if (grid.size() != 2 || grid[0] != table[0] || table[1] % grid[1] != 0) {
    return module.Misshapen(scales.tensor,
                            Cat("one for each equal part of the rows of [", table[0], ", ", table[1], "]"));
  }
  module.Put("weight_scale", scales.tensor);
  return absl::OkStatus();
}

absl::Status PutLinearScales(PackedModule& module) {
  ASSIGN_OR_RETURN(const Scales scales, module.TakeScales("weight_scale"));
  RETURN_IF_ERROR(module.PutRowScales(scales));
  for (const std::string_view side : {"input", "output"}) {
    const std::string parameter = Cat(side, "_activation_scale");
    if (!module.Has(parameter)) continue;  // A missing scale, like 0, means no rounding.
    ASSIGN_OR_RETURN(const float step, module.TakeScalar(parameter));
    if (step > 0) module.PutScalar(Cat(side, "_step"), step);
  }
  return absl::OkStatus();
}

absl::Status RewriteMobile(PackedModule& module, WidthRules& widths, const ModelConfig& model) {
  const bool is_table = module.Has("embedding_quantized");
  if (!is_table && !module.HasPackedWeight()) return absl::OkStatus();
  if (module.IsExperts()) return module.Refuse("mobile QAT for experts");
  ASSIGN_OR_RETURN(const int bits, widths.BitsOf(module.name()));
  ASSIGN_OR_RETURN(const StoredTensor codes,
                   TakeCodes(module, is_table ? "embedding_quantized" : "weight", bits, model));
  RETURN_IF_ERROR(module.PutWeight(Cat("i", bits), codes));
  return is_table ? PutTableScales(module, codes.shape) : PutLinearScales(module);
}

}  // namespace

absl::StatusOr<Rewrite> MobileQatFormat(const Settings& settings, const ModelConfig& model) {
  ASSIGN_OR_RETURN(WidthRules widths, WidthRules::Read(settings));
  return [widths = std::move(widths), &model](PackedModule& module) mutable {
    return RewriteMobile(module, widths, model);
  };
}

}  // namespace gemcut
