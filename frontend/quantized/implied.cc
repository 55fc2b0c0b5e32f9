#include "frontend/quantized/implied.h"

#include <numeric>
#include <random>

#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/random_values.h"
#include "frontend/quantized/formats.h"
#include "frontend/quantized/grouped.h"
#include "frontend/quantized/mlx.h"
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
  bool has_order = false;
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

// A group of -1 is a whole row.
Packing GroupedPacking(int64_t bits, bool symmetric, int64_t group, bool reordered, const ImpliedModule& module) {
  const int64_t columns = module.weight.shape.back();
  const int64_t run = group < 1 ? columns : std::gcd(group, columns);
  return {.encoding = GroupedEncoding(static_cast<int>(bits), symmetric ? Centring::kSymmetric : Centring::kZeroPoints,
                                      run, *module.weight.encoding),
          .has_order = reordered && run < columns};
}

// `own` is a module's entry in GPTQModel's `dynamic`, or else the same as `settings`.
Packing AwqOrGptqPacking(const Settings& settings, const Settings& own, bool is_gptq, const ImpliedModule& module) {
  const auto stating = [&](std::string_view key) -> const Settings& { return own.Has(key) ? own : settings; };
  const auto flag = [&](std::string_view key) { return stating(key).Flag(key); };
  const std::string_view group_key = settings.Has("q_group_size") ? "q_group_size" : "group_size";
  const StoredTensor with_f16_scales = {.shape = module.weight.shape, .encoding = FindEncoding("f16")};
  return GroupedPacking(stating("bits").Integer("bits", 2, 8).value_or(4),
                        is_gptq ? flag("sym") != false : flag("zero_point") == false,
                        stating(group_key).Integer(group_key, -1, kMaxWidth).value_or(128),
                        is_gptq && flag("desc_act") == true && flag("static_groups") != true,
                        {.is_table = false, .weight = with_f16_scales});
}

// Both leave the tables float, and the head unless the config says otherwise. A key of `dynamic` is a regular
// expression, after "-:" if its modules stay float, or else perhaps after "+:".
absl::StatusOr<PackingRule> AwqOrGptqRule(const Settings& settings, bool is_gptq) {
  const Settings dynamic = settings.Under("dynamic");
  const std::vector<std::string> keys = dynamic.KeysInOrder();
  std::vector<std::string> patterns;
  patterns.reserve(keys.size());
  for (const std::string& key : keys) {
    patterns.push_back(Cat("^(?:", key.substr(key.starts_with("+:") || key.starts_with("-:") ? 2 : 0), ")"));
  }
  ASSIGN_OR_RETURN(NamePatterns rules, NamePatterns::Compile(settings, "dynamic", patterns));
  constexpr std::string_view kKey = "modules_to_not_convert";
  std::vector<std::string> excepted = settings.Texts(kKey);
  for (std::string& name : excepted) name = Cat("\\Q", name, "\\E(?:\\.|$)");
  return Except(settings, kKey, excepted, [=](const ImpliedModule& module) mutable -> absl::StatusOr<Packing> {
    if (module.is_table || (module.names.front() == "lm_head" && settings.Flag("lm_head") != true)) return Packing();
    ASSIGN_OR_RETURN(const std::optional<size_t> rule, FindAnyName(rules, module));
    if (rule && keys[*rule].starts_with("-:")) return Packing();
    return AwqOrGptqPacking(settings, rule ? dynamic.Under(keys[*rule]) : settings, is_gptq, module);
  });
}

// MLX quantizes every matrix whose rows are whole groups. A module's own entry is under MLX's name for it.
PackingRule MlxRule(const Settings& settings, const Family& family) {
  std::map<std::string, std::string> entries;
  for (const std::string& key : settings.Keys()) {
    const std::string respelled = absl::StrReplaceAll(key, family.hf.respellings);
    entries.emplace(absl::StrReplaceAll(respelled, {{".experts.", ".experts.0."}}), key);
  }
  return [settings, entries](const ImpliedModule& module) -> absl::StatusOr<Packing> {
    const auto own =
        std::ranges::find_if(module.names, [&](const std::string& name) { return entries.contains(name); });
    const std::string key = own == module.names.end() ? "" : entries.at(*own);
    if (!settings.IsObject(key) && settings.Flag(key) == false) return Packing();
    ASSIGN_OR_RETURN(const MlxScheme scheme, MlxScheme::Of(settings, key));
    if (module.weight.shape.back() % scheme.group != 0) return Packing();
    if (scheme.mode != "affine") return Packing{scheme.mode};
    return Packing{GroupedEncoding(scheme.bits, Centring::kBiases, scheme.group, *module.weight.encoding)};
  };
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
  const bool symmetric = weights.Flag("symmetric").value_or(true);
  const bool is_plain_int4 = type == "int4" && symmetric && (group < 1 || group >= module.weight.shape.back());
  if (!is_plain_int4 && (type == "int2" || type == "int4" || type == "int8")) {
    return GroupedPacking(type.back() - '0', symmetric, group, weights.Text("actorder") == "group", module);
  }
  if (type != "int4" && type != "float8")
    return Unsupported(weights.path(), Cat("weights of the type ", Quoted(type)), kUseAnother);
  const char* unscaled = type == "int4" ? "i4" : "f8";
  if (strategy == "tensor") return Packing{unscaled, Packing::Factors::kOne};
  if (strategy == "block") return Fp8Blocks(ScaleBlock::Read(weights, "block_structure").columns, module);
  if (group < 1 || group >= module.weight.shape.back()) return Packing{unscaled, Packing::Factors::kEachRow};
  return Fp8Blocks(group, module);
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

absl::StatusOr<PackingRule> RuleOf(const Quantization& quantization, const Family& family) {
  switch (quantization.method) {
    case Quantization::kMobileQat:
      return MobileQatRule(quantization.settings);
    case Quantization::kFp8:
      return TransformersFp8Rule(quantization.settings);
    case Quantization::kCompressedTensors:
      return CompressedTensorsRule(quantization.settings);
    case Quantization::kAwq:
    case Quantization::kGptq:
      return AwqOrGptqRule(quantization.settings, quantization.method == Quantization::kGptq);
    case Quantization::kMlx:
      return MlxRule(quantization.settings, family);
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

// As in a real model, linears of one width share an order.
StoredTensor ShuffledOrder(const std::string& module, std::vector<int64_t> shape) {
  shape.erase(shape.end() - 2);
  StoredTensor order = AbsentTensor(module + ".input_order", shape, *FindEncoding("f32"));
  order.assemble = [columns = shape.back()](int64_t expert, std::byte* stored) {
    std::vector<float> indices(columns);
    std::iota(indices.begin(), indices.end(), 0.0f);
    std::mt19937 random(expert);
    for (int64_t i = 1; i < columns; ++i) std::swap(indices[i], indices[random() % (i + 1)]);
    std::ranges::copy(std::as_bytes(std::span(indices)), stored);
  };
  return order;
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
  if (packing.has_order) checkpoint.tensors[module + ".input_order"] = ShuffledOrder(module, shape);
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
  ASSIGN_OR_RETURN(const PackingRule rule, RuleOf(quantization, family));
  std::vector<std::pair<std::string, Packing>> packings;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    const std::string_view role = TensorName::Parse(key, family.layer_prefix).RoleIn(family);
    if (tensor.shape.size() < 2 || role.empty()) continue;
    if (role == "ffn_gate_inp" && quantization.method != Quantization::kMlx) continue;  // Only MLX packs routers.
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
