#include "frontend/quantized/implied.h"

#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/random_values.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/weights.h"
#include "frontend/quantized/widths.h"

namespace gemcut {
namespace {

struct ImpliedModule {
  std::vector<std::string> names;  // The names that a config may use for it, the current one first.
  bool is_table;
  const StoredTensor& weight;
};

struct Packing {
  enum class Factors { kNone, kOne, kEachRow };

  std::string encoding = {};  // Empty for a module that stays float.
  Factors factors = Factors::kNone;
  bool has_steps = false;
};

using PackingRule = std::function<absl::StatusOr<Packing>(const ImpliedModule&)>;

absl::StatusOr<std::optional<size_t>> FindAnyName(NamePatterns& patterns, const ImpliedModule& module) {
  for (const std::string& name : module.names) {
    if (auto found = patterns.Find(name); !found.ok() || *found) return found;
  }
  return std::nullopt;
}

// Leaves the modules that one of the patterns matches as they are.
absl::StatusOr<PackingRule> Except(const Settings& settings, std::string_view key,
                                   const std::vector<std::string>& patterns, PackingRule rule) {
  ASSIGN_OR_RETURN(NamePatterns excepted, NamePatterns::Compile(settings, Cat(key), patterns));
  return [excepted, rule = std::move(rule)](const ImpliedModule& module) mutable -> absl::StatusOr<Packing> {
    ASSIGN_OR_RETURN(const std::optional<size_t> found, FindAnyName(excepted, module));
    return found ? Packing() : rule(module);
  };
}

// As in transformers, the head stays float if the config lists no exceptions.
absl::StatusOr<PackingRule> ExceptUnconverted(const Settings& settings, PackingRule rule) {
  constexpr std::string_view kKey = "modules_to_not_convert";
  return Except(settings, kKey, settings.Has(kKey) ? settings.Texts(kKey) : std::vector<std::string>{"lm_head"},
                std::move(rule));
}

Packing Fp8Blocks(int64_t block_columns, const ImpliedModule& module) {
  return {block_columns % 128 == 0 && module.weight.shape.back() % 128 == 0 ? "f8_128" : "f8_64"};
}

absl::StatusOr<PackingRule> MobileQatRule(const Settings& settings) {
  ASSIGN_OR_RETURN(WidthRules widths, WidthRules::Read(settings));
  const bool packs_tables = settings.Flag("quantize_embeddings").value_or(false);
  return ExceptUnconverted(settings, [=](const ImpliedModule& module) mutable -> absl::StatusOr<Packing> {
    if (module.is_table && !packs_tables) return Packing();
    ASSIGN_OR_RETURN(const int bits, widths.BitsOf(module.names.front()));
    return Packing{Cat("i", bits), Packing::Factors::kEachRow, !module.is_table && module.names.front() != "lm_head"};
  });
}

absl::StatusOr<PackingRule> TransformersFp8Rule(const Settings& settings) {
  const bool has_blocks = !settings.IsNull("weight_block_size");
  const ScaleBlock block = ScaleBlock::Read(settings, "weight_block_size");
  return ExceptUnconverted(settings, [=](const ImpliedModule& module) {
    if (module.is_table) return Packing();
    return has_blocks ? Fp8Blocks(block.columns, module) : Packing{"f8", Packing::Factors::kOne};
  });
}

// A target is "re:" and a regular expression, a module's name, or a class.
std::string PatternOfTarget(const std::string& target) {
  if (target == "Linear") return "$";  // This matches at the end of the name, so any other match wins.
  return target.starts_with("re:") ? Cat("^(?:", target.substr(3), ")") : Cat("^\\Q", target, "\\E$");
}

absl::StatusOr<Packing> CompressedPacking(const Settings& weights, const ImpliedModule& module) {
  const std::string type = Cat(weights.Text("type").value_or("int"), weights.Integer("num_bits", 1, 64).value_or(8));
  const std::string strategy = weights.Text("strategy").value_or(weights.Has("group_size") ? "group" : "tensor");
  const int64_t group = weights.Integer("group_size", -1, kMaxWidth).value_or(-1);
  if (type == "float4" && group == 16) return Packing{"nvfp4", Packing::Factors::kOne};
  if (type != "int4" && type != "float8")
    return Unsupported(weights.path(), Cat("weights of the type ", Quoted(type)), kUseAnother);
  const char* unscaled = type == "int4" ? "i4" : "f8";
  if (strategy == "tensor") return Packing{unscaled, Packing::Factors::kOne};
  if (strategy == "block") return Fp8Blocks(ScaleBlock::Read(weights, "block_structure").columns, module);
  if (group < 1 || group >= module.weight.shape.back()) return Packing{unscaled, Packing::Factors::kEachRow};
  return type == "int4" ? Packing{Cat("i4_", module.weight.encoding->name)} : Fp8Blocks(group, module);
}

absl::StatusOr<PackingRule> CompressedTensorsRule(const Settings& settings) {
  const Settings groups = settings.Under("config_groups");
  std::vector<std::string> patterns, ignored;
  std::vector<Settings> formats;
  for (const std::string& name : groups.Keys()) {
    if (groups.IsList(name))
      return Unsupported(settings.path(), Cat("random weights for the preset ", Quoted(name)),
                         "name a GGUF file of the model, or download it");
    if (!groups.Under(name).Has("weights")) continue;
    for (const std::string& target : groups.Under(name).Texts("targets")) {
      patterns.push_back(PatternOfTarget(target));
      formats.push_back(groups.Under(name).Under("weights"));
    }
  }
  std::ranges::transform(settings.Texts("ignore"), std::back_inserter(ignored), PatternOfTarget);
  ASSIGN_OR_RETURN(NamePatterns targets, NamePatterns::Compile(settings, "config_groups", patterns));
  return Except(settings, "ignore", ignored, [=](const ImpliedModule& module) mutable -> absl::StatusOr<Packing> {
    ASSIGN_OR_RETURN(const std::optional<size_t> found, FindAnyName(targets, module));
    return found && !module.is_table ? CompressedPacking(formats[*found], module) : Packing();
  });
}

absl::StatusOr<PackingRule> ModelOptRule(const Settings& settings) {
  const std::string algorithm = settings.Text("quant_algo").value_or("");
  if (algorithm == "MIXED_PRECISION")
    return Unsupported(settings.path(), "random weights for ModelOpt's mixed precision",
                       "name a GGUF file of the model, or download it");
  const std::string_view key = settings.Has("ignore") ? "ignore" : "exclude_modules";
  std::vector<std::string> excluded = settings.Texts(key);
  for (std::string& glob : excluded) glob = Cat("^\\Q", absl::StrReplaceAll(glob, {{"*", "\\E.*\\Q"}}), "\\E$");
  return Except(settings, key, excluded, [=](const ImpliedModule& module) {
    if (module.is_table || algorithm.empty()) return Packing();
    if (algorithm == "FP8_PB_WO") return Fp8Blocks(ScaleBlock().columns, module);
    return Packing{algorithm.ends_with("NVFP4") ? "nvfp4" : "f8",
                   algorithm == "FP8_PER_CHANNEL_PER_TOKEN" ? Packing::Factors::kEachRow : Packing::Factors::kOne};
  });
}

absl::StatusOr<PackingRule> RuleOf(const Quantization& quantization) {
  switch (quantization.method) {
    case Quantization::kMobileQat:
      return MobileQatRule(quantization.settings);
    case Quantization::kFp8:
      return TransformersFp8Rule(quantization.settings);
    case Quantization::kCompressedTensors:
      return CompressedTensorsRule(quantization.settings);
    default:
      return ModelOptRule(quantization.settings);
  }
}

// A stack goes by the name of its first expert.
std::vector<std::string> NamesInFiles(const std::string& module, bool is_wrapped) {
  const std::string name = absl::StrReplaceAll(module, {{".experts.", ".experts.0."}});
  if (name == "lm_head") return {name, "language_model.lm_head"};
  if (is_wrapped) return {"model.language_model." + name, "language_model.model." + name};
  return {"model." + name, name};
}

std::vector<int64_t> ShapeOfFactors(const std::string& module, const std::vector<int64_t>& shape,
                                    const Packing& packing, const ModelConfig& config) {
  if (module == "embed_tokens_per_layer") return {shape[0], std::ssize(config.layers)};
  if (module == "embed_tokens") return {shape[0], 1};
  std::vector<int64_t> factors(shape.begin(), shape.end() - 1);
  if (packing.factors == Packing::Factors::kOne) factors.back() = 1;
  return factors;
}

absl::Status PackModule(const std::string& module, const Packing& packing, Checkpoint& checkpoint) {
  const auto put = [&](const char* parameter, std::vector<int64_t> shape, std::string_view encoding) {
    const std::string key = Cat(module, ".", parameter);
    checkpoint.tensors[key] = AbsentTensor(key, std::move(shape), *FindEncoding(encoding));
  };
  const std::vector<int64_t> shape = checkpoint.tensors.at(module + ".weight").shape;
  if (const int block = FindEncoding(packing.encoding)->block_size; shape.back() % block != 0) {
    return Unsupported(
        checkpoint.path,
        Cat("packed rows of ", shape.back(), " weights (not a multiple of ", block, ") in ", Quoted(module)),
        kUseAnother);
  }
  put("weight", shape, packing.encoding);
  if (packing.factors != Packing::Factors::kNone)
    put("weight_scale", ShapeOfFactors(module, shape, packing, checkpoint.config), "f32");
  if (!packing.has_steps) return absl::OkStatus();
  put("input_step", {1}, "f32");
  put("output_step", {1}, "f32");
  return absl::OkStatus();
}

}  // namespace

absl::Status PackImpliedTensors(const Settings& config, Checkpoint& checkpoint) {
  const Family& family = *checkpoint.family;
  RETURN_IF_ERROR(CheckQuantization(config, family, checkpoint.config));
  ASSIGN_OR_RETURN(const Quantization quantization, FindQuantization(config));
  if (quantization.method == Quantization::kNone) return absl::OkStatus();
  ASSIGN_OR_RETURN(const PackingRule rule, RuleOf(quantization));
  std::vector<std::pair<std::string, Packing>> packings;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    const std::string_view role = TensorName::Parse(key, family.layer_prefix).RoleIn(family);
    if (tensor.shape.size() < 2 || role.empty() || role == "ffn_gate_inp") continue;  // Routers stay float.
    const std::string module = key.substr(0, key.rfind('.'));
    ASSIGN_OR_RETURN(Packing packing,
                     rule({NamesInFiles(module, config.Has("text_config")), IsTableRole(role), tensor}));
    if (!packing.encoding.empty()) packings.emplace_back(module, std::move(packing));
  }
  RETURN_IF_ERROR(quantization.settings.status());
  for (const auto& [module, packing] : packings) RETURN_IF_ERROR(PackModule(module, packing, checkpoint));
  return absl::OkStatus();
}

}  // namespace gemcut
