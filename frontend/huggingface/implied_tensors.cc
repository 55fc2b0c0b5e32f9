#include "frontend/huggingface/implied_tensors.h"

#include <algorithm>
#include <map>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/random_values.h"
#include "frontend/checkpoint/tensor_table.h"
#include "frontend/quantized/implied.h"

namespace gemcut {
namespace {

// These two give the shapes of the usual roles. A family takes those for which it has a module.
ShapeTable OuterShapes(const ModelConfig& c) {
  const int64_t hidden = c.hidden_size;
  ShapeTable shapes = {{"token_embd", {c.vocab_size, hidden}},
                       {"position_embd", {c.context_length, hidden}},
                       {"token_types", {c.IsReranker() ? 2 : 1, hidden}},
                       {"token_embd_norm", {hidden}},
                       {"output_norm", {hidden}}};
  if (!c.tied_head && !c.embedding) shapes["output"] = {c.vocab_size, hidden};
  if (c.IsReranker()) shapes.insert({{"pooler", {hidden, hidden}}, {"classifier", {1, hidden}}});
  return shapes;
}

ShapeTable LayerShapes(const ModelConfig& c, const LayerConfig& layer) {
  const int64_t hidden = c.hidden_size, wide = layer.feed_forward_size;
  const int64_t queries = layer.query_heads * layer.head_dim, keys = layer.kv_heads * layer.head_dim;
  ShapeTable shapes = {{"attn_q", {queries, hidden}},      {"attn_qkv", {3 * hidden, hidden}},
                       {"attn_output", {hidden, queries}}, {"attn_q_norm", {layer.head_dim}},
                       {"ffn_gate", {wide, hidden}},       {"ffn_up", {wide, hidden}},
                       {"ffn_down", {hidden, wide}}};
  for (const char* norm :
       {"attn_norm", "ffn_norm", "post_attention_norm", "post_ffw_norm", "attn_output_norm", "layer_output_norm"}) {
    shapes[norm] = {hidden};
  }
  if (!layer.kv_source) {
    shapes["attn_k"] = {keys, hidden};
    shapes["attn_k_norm"] = {layer.head_dim};
    if (!layer.keys_as_values) shapes["attn_v"] = {keys, hidden};
  }
  if (c.experts.count == 0) return shapes;
  shapes["ffn_gate_inp"] = {c.experts.count, hidden};
  shapes["ffn_gate_exps"] = shapes["ffn_up_exps"] = {c.experts.count, c.experts.width, hidden};
  shapes["ffn_down_exps"] = {c.experts.count, hidden, c.experts.width};
  return shapes;
}

bool HasBias(std::string_view role, const HfConfig& config) {
  const bool is_qkv = role == "attn_q" || role == "attn_k" || role == "attn_v";
  if (config.family->biases == Biases::kAll) return !IsTableRole(role) && role != "output";
  if (is_qkv || role == "attn_output") {
    return config.family->biases == Biases::kQkv ? is_qkv : config.text.Flag("attention_bias") == true;
  }
  return (role == "ffn_gate" || role == "ffn_up" || role == "ffn_down") && config.text.Flag("mlp_bias") == true;
}

// As in transformers, the default is f32.
absl::StatusOr<const Encoding*> StatedFloatType(const Settings& file, const Settings& text) {
  std::string type = "float32";
  for (const Settings& owner : {text, file})
    type = owner.Text("dtype").value_or(owner.Text("torch_dtype").value_or(type));
  if (type == "float32" || type == "float16" || type == "bfloat16") {
    return FindEncoding(type == "float32" ? "f32" : type == "float16" ? "f16" : "bf16");
  }
  return Unsupported(file.path(), Cat("the type ", Quoted(type)), "use a config of bfloat16, float16 or float32");
}

class TensorLister {
 public:
  TensorLister(const HfConfig& config, const Encoding& floats, Checkpoint& checkpoint)
      : config_(config), floats_(floats), checkpoint_(checkpoint) {}

  void Add(const std::string& key, std::vector<int64_t> shape, bool transposed = false) {
    if (transposed) std::ranges::reverse(shape);
    (checkpoint_.tensors[key] = AbsentTensor(key, std::move(shape), floats_)).transposed = transposed;
  }

  void AddModules(const std::string& prefix, std::span<const ModuleName> modules, const ShapeTable& shapes) {
    for (const ModuleName& module : modules) {
      const auto found = shapes.find(module.gguf);
      if (found == shapes.end()) continue;
      Add(Cat(prefix, module.transformers, ".weight"), found->second, module.transposed);
      if (HasBias(module.gguf, config_)) Add(Cat(prefix, module.transformers, ".bias"), {found->second.front()});
    }
  }

  void AddLayer(int64_t index) {
    const std::string prefix = Cat(config_.family->layer_prefix, index, ".");
    const ShapeTable shapes = ImpliedShapes(checkpoint_, index);
    AddModules(prefix, config_.family->layer_modules, shapes);
    for (const ModuleName& parameter : config_.family->layer_parameters) {
      if (shapes.contains(parameter.gguf)) Add(Cat(prefix, parameter.transformers), shapes.at(parameter.gguf));
    }
  }

  // sentence-transformers saves these in f32.
  void AddDense(const EmbeddingConfig& embedding) {
    int64_t index = 0, inputs = checkpoint_.config.hidden_size;
    for (const int64_t outputs : embedding.dense_sizes) {
      const std::string key = Cat("dense.", index++, ".weight");
      checkpoint_.tensors[key] = AbsentTensor(key, {outputs, std::exchange(inputs, outputs)}, *FindEncoding("f32"));
    }
  }

 private:
  const HfConfig& config_;
  const Encoding& floats_;
  Checkpoint& checkpoint_;
};

}  // namespace

ShapeTable ImpliedShapes(const Checkpoint& checkpoint, std::optional<int64_t> layer) {
  const ModelConfig& config = checkpoint.config;
  ShapeTable shapes = layer ? LayerShapes(config, config.layers[*layer]) : OuterShapes(config);
  if (const auto own_shapes = checkpoint.family->hf.own_shapes) shapes.merge(own_shapes(config));
  return shapes;
}

absl::Status AddImpliedTensors(const Settings& file, const HfConfig& config, Checkpoint& checkpoint) {
  ModelConfig& model = checkpoint.config;
  model.vocab_size = config.text.Integer("vocab_size", 1, kMaxVocabulary).value_or(config.usual_vocab_size);
  ASSIGN_OR_RETURN(const Encoding* floats, StatedFloatType(file, config.text));
  TensorLister lister(config, *floats, checkpoint);
  lister.AddModules("", config.family->outer_modules, ImpliedShapes(checkpoint, std::nullopt));
  for (int64_t layer = 0; layer < std::ssize(model.layers); ++layer) lister.AddLayer(layer);
  if (model.embedding) lister.AddDense(*model.embedding);
  RETURN_IF_ERROR(file.status());
  for (const auto& [key, tensor] : checkpoint.tensors) RETURN_IF_ERROR(StoredSize(file.path(), tensor).status());
  return PackImpliedTensors(file, checkpoint);
}

}  // namespace gemcut
