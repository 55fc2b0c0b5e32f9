#include "frontend/quantized/weights.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/file_names.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/quantized/formats.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

// These quantize activations and the KV cache. They are dropped, because the profile and --kv decide that.
constexpr std::string_view kDropped[] = {"activation_scale", "input_scale",  "input_global_scale",
                                         "input_zero_point", "output_scale", "output_zero_point",
                                         "q_scale",          "q_zero_point", "k_scale",
                                         "k_zero_point",     "k_bias",       "k_cache_scale",
                                         "v_scale",          "v_zero_point", "v_bias",
                                         "v_cache_scale",    "kv_scale",     "prob_scale"};

// Null for a checkpoint that is not quantized.
absl::StatusOr<Rewrite> ChooseFormat(const Settings& config, InputsOf inputs_of, ModelConfig& model) {
  ASSIGN_OR_RETURN(const Quantization quantization, FindQuantization(config));
  const auto& [method, settings] = quantization;
  model.packed_qat = method == Quantization::kMobileQat;
  if (method == Quantization::kMobileQat) return MobileQatFormat(settings, model);
  if (method == Quantization::kFp8) return TransformersFp8Format(settings);
  if (method == Quantization::kCompressedTensors) return CompressedTensorsFormat(settings);
  if (method == Quantization::kAwq) return AwqFormat(settings);
  if (method == Quantization::kGptq) return GptqFormat(settings);
  if (method == Quantization::kMlx) return MlxFormat(settings, inputs_of);
  return method == Quantization::kModelOpt ? ModelOptFormat(settings) : Rewrite();
}

absl::StatusOr<Quantization> MethodNamed(std::string_view name, const Settings& settings) {
  if (name == "gemma") return Quantization{Quantization::kMobileQat, settings};
  if (name == "fp8") return Quantization{Quantization::kFp8, settings};
  if (name == "compressed-tensors") return Quantization{Quantization::kCompressedTensors, settings};
  if (name == "awq") return Quantization{Quantization::kAwq, settings};
  if (name == "gptq") return Quantization{Quantization::kGptq, settings};
  return Unsupported(settings.path(), Cat("the quantization method ", Quoted(name)), kUseAnother);
}

bool IsDropped(std::string_view name) {
  return std::ranges::count(kDropped, name.substr(name.rfind('.') + 1)) > 0 || name.ends_with("_proj_activation_scale");
}

std::map<std::string, PackedModule> GroupByModule(const fs::path& folder, std::vector<TensorRecord> records) {
  std::map<std::string, PackedModule> modules;
  for (TensorRecord& record : records) {
    const std::string owner = record.tensor.source_name.substr(0, record.tensor.source_name.rfind('.'));
    modules.try_emplace(owner, folder, owner).first->second.Add(std::move(record));
  }
  return modules;
}

// For a checkpoint whose config names no method.
absl::Status CheckIsNotPacked(const Settings& config, const PackedModule& module) {
  for (const char* parameter : {"qweight", "weight_packed", "scales"}) {
    if (!module.Has(parameter)) continue;
    return Invalid(config.path(), " names no quantization, but the model has the quantized tensor ",
                   Quoted(Cat(module.name(), ".", parameter)),
                   "; use the config that came with these weights, and any quantize_config.json or quant_config.json");
  }
  return absl::OkStatus();
}

constexpr std::string_view kExperts = ".experts.";
constexpr std::string_view kProjection = "_proj";

// Whether this is a stack of FP8 experts, such as "experts.down_proj", or its scales, "experts.down_proj_scale_inv".
bool IsFp8Stack(const TensorRecord& record) {
  const std::string& name = record.tensor.source_name;
  if (name.find(kExperts) == std::string::npos) return false;
  return (name.ends_with(kProjection) && record.type == "F8_E4M3") || name.ends_with("_proj_scale_inv");
}

// Appends each expert's part as a tensor of its own module: "experts.3.down_proj.weight_scale_inv".
absl::Status SplitFp8Stack(const std::filesystem::path& folder, const TensorRecord& stack, int64_t experts,
                           std::vector<TensorRecord>& records) {
  const std::string& name = stack.tensor.source_name;
  const std::vector<int64_t>& shape = stack.tensor.shape;
  if (shape.empty() || shape[0] != experts || experts == 0) {
    return Damaged(folder, Cat(Quoted(name), " has the shape [", absl::StrJoin(shape, ", "), "], but the config has ",
                               experts, " experts"));
  }
  // Every part has a copy of the name.
  if (name.size() > kMaxStackNameBytes)
    return OverLimit(folder, "bytes in a tensor's name", name.size(), kMaxStackNameBytes);
  if (std::ssize(records) + experts > kMaxFolderTensors)
    return OverLimit(folder, "tensors", records.size() + experts, kMaxFolderTensors);
  const size_t module = name.find(kExperts) + kExperts.size();
  const size_t suffix = name.rfind(kProjection) + kProjection.size();
  const size_t size = stack.tensor.bytes.size() / experts;
  for (int64_t expert = 0; expert < experts; ++expert) {
    StoredTensor& part = records.emplace_back(stack).tensor;
    part.source_name =
        Cat(name.substr(0, module), expert, ".", name.substr(module, suffix - module), ".weight", name.substr(suffix));
    part.shape.erase(part.shape.begin());
    part.bytes = part.bytes.subspan(expert * size, size);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Quantization> FindQuantization(const Settings& config) {
  const fs::path& path = config.path();
  for (const Settings& owner : {config, config.Under("text_config")}) {
    if (owner.Has("quantization")) return Quantization{Quantization::kMlx, owner.Under("quantization")};
  }
  const Settings owner = config.Has("quantization_config") ? config : config.Under("text_config");
  const Settings settings = owner.Under("quantization_config");
  const std::string method = absl::AsciiStrToLower(settings.Text("quant_method").value_or(""));
  RETURN_IF_ERROR(config.status());
  if (!method.empty() && !method.starts_with("modelopt")) return MethodNamed(method, settings);
  if (settings.Has("quant_algo")) return Quantization{Quantization::kModelOpt, settings};
  for (const std::string_view name : kQuantizerConfigs) {
    const absl::StatusOr<Settings> file = Settings::FromJsonFile(path.parent_path() / name);
    if (absl::IsNotFound(file.status())) continue;
    RETURN_IF_ERROR(file.status());
    if (name == kModelOptConfig) return Quantization{Quantization::kModelOpt, file->Under("quantization")};
    if (!method.empty()) break;
    // Early files name no method, and only AutoAWQ's have this spelling of the width.
    return MethodNamed(file->Text("quant_method").value_or(file->Has("w_bit") ? "awq" : "gptq"), *file);
  }
  if (!method.empty()) return Quantization{Quantization::kModelOpt, settings};
  if (!owner.Has("quantization_config")) return Quantization{Quantization::kNone, settings};
  return Unsupported(path, "a quantization_config with no quant_method", kUseAnother);
}

absl::Status RewritePackedWeights(const Settings& config, const Family& family,
                                  absl::FunctionRef<bool(std::string_view name)> wanted, InputsOf inputs_of,
                                  std::vector<TensorRecord>& records, ModelConfig& model) {
  ASSIGN_OR_RETURN(const Rewrite rewrite, ChooseFormat(config, inputs_of, model));
  // The formats' readers assume that a matrix is stored as [out, in].
  if (rewrite && std::ranges::any_of(family.layer_modules, &ModuleName::transposed)) {
    return Unsupported(config.path(), Cat("quantized safetensors for ", family.title), kUseAnother);
  }
  const fs::path folder = config.path().parent_path();
  std::vector<TensorRecord> taken;
  for (TensorRecord& record : std::exchange(records, {})) {
    const std::string& name = record.tensor.source_name;
    if (!absl::StrContains(name, '.') || !wanted(name)) {
      records.push_back(std::move(record));
    } else if (rewrite && IsFp8Stack(record)) {
      RETURN_IF_ERROR(SplitFp8Stack(folder, record, model.experts.count, taken));
    } else if (!rewrite || !IsDropped(name)) {
      taken.push_back(std::move(record));
    }
  }
  for (auto& [name, module] : GroupByModule(folder, std::move(taken))) {
    RETURN_IF_ERROR(rewrite ? rewrite(module) : CheckIsNotPacked(config, module));
    RETURN_IF_ERROR(module.Finish(records));
  }
  return absl::OkStatus();
}

absl::Status CheckQuantization(const Settings& config, const Family& family, ModelConfig& model) {
  std::vector<TensorRecord> none;
  const auto unused = [](std::string_view /*name*/) { return 0; };
  return RewritePackedWeights(config, family, unused, unused, none, model);
}

}  // namespace gemcut
