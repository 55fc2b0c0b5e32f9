#include "frontend/gguf/projectors.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"

namespace gemcut {
namespace {

constexpr int64_t kMostSide = 1 << 16;

// Null unless the tensor has this many axes, none of them empty. The graph reports any other, when it asks for it.
StoredTensor* FindOfRank(StoredTower& tower, std::string_view name, size_t rank) {
  const auto found = tower.tensors.find(name);
  if (found == tower.tensors.end()) return nullptr;
  const std::vector<int64_t>& shape = found->second.shape;
  return shape.size() == rank && std::ranges::count(shape, 0) == 0 ? &found->second : nullptr;
}

template <typename Function>
void MapValues(StoredTensor& vector, Function function) {
  vector = Computed(vector, vector.shape, [vector, function](int64_t /*row*/, std::span<float> values) {
    std::ranges::transform(ValuesOf(vector), values.begin(), function);
  });
}

// Takes the rows as groups of `a` by `b`, and swaps those two axes.
void TransposeRows(StoredTensor& tensor, int64_t a, int64_t b) {
  StoredTensor moved = {.source_name = tensor.source_name, .shape = tensor.shape, .encoding = tensor.encoding};
  moved.assemble = [tensor, a, b](int64_t row, std::byte* stored) {
    const int64_t within = row % (a * b);
    std::vector<std::byte> buffer;
    std::ranges::copy(tensor.Rows(row - within + within % a * b + within / a, 1, buffer), stored);
  };
  tensor = std::move(moved);
}

void RestoreSizes(const StoredTower& tower, nlohmann::json& own) {
  own["hidden_size"] = tower.own.RequiredInteger("embedding_length", 1, kMaxWidth);
  own["intermediate_size"] = tower.own.RequiredInteger("feed_forward_length", 1, kMaxWidth);
  own["num_hidden_layers"] = tower.own.RequiredInteger("block_count", 1, kMaxLayers);
  own["num_attention_heads"] = tower.own.RequiredInteger("attention.head_count", 1, kMaxHeads);
}

// Returns the side of its images.
int64_t RestoreImages(const StoredTower& tower, nlohmann::json& config) {
  RestoreSizes(tower, config["own"]);
  for (const char* key : {"image_mean", "image_std"}) {
    if (tower.own.Has(key)) config["image_processor"][key] = tower.own.Numbers(key);
  }
  const int64_t side = tower.own.RequiredInteger("image_size", 1, kMostSide);
  config["own"]["image_size"] = side;
  config["own"]["patch_size"] = tower.own.RequiredInteger("patch_size", 1, side);
  return side;
}

// Early converters swapped the names of the feed-forward's two linears.
void UnswapFeedForward(StoredTower& tower, int64_t layer) {
  const std::string up = Cat("v.blk.", layer, ".ffn_up."), down = Cat("v.blk.", layer, ".ffn_down.");
  const int64_t width = tower.SizeOf("v.position_embd.weight", 1);
  if (tower.SizeOf(up + "weight", 1) == width) return;
  for (const char* parameter : {"weight", "bias"}) {
    const auto first = tower.tensors.find(up + parameter), second = tower.tensors.find(down + parameter);
    if (first != tower.tensors.end() && second != tower.tensors.end()) std::swap(first->second, second->second);
  }
}

int64_t RestoreSiglip(StoredTower& tower, nlohmann::json& config) {
  const int64_t side = RestoreImages(tower, config);
  config["own"]["layer_norm_eps"] = tower.own.Number("attention.layer_norm_epsilon", 0, 1).value_or(1e-6);
  for (int64_t i = 0; i < config["own"]["num_hidden_layers"].get<int64_t>(); ++i) UnswapFeedForward(tower, i);
  return side;
}

void RestoreGemma3(StoredTower& tower, nlohmann::json& config) {
  const int64_t side = RestoreSiglip(tower, config);
  const int64_t pooling = tower.own.Integer("projector.scale_factor", 1, side).value_or(4);
  const int64_t across = side / config["own"]["patch_size"].get<int64_t>() / pooling;
  config["mm_tokens_per_image"] = tower.shared.Integer("mm.tokens_per_image", 1, kMaxWidth).value_or(across * across);
  config["image_processor"]["size"] = {{"height", side}, {"width", side}};
  if (StoredTensor* gain = FindOfRank(tower, "mm.soft_emb_norm.weight", 1)) {
    MapValues(*gain, [](float value) { return value - 1; });
  }
}

// Early files lack the longest edge, which is four tiles in every SmolVLM.
void RestoreIdefics3(StoredTower& tower, nlohmann::json& config) {
  const int64_t side = RestoreSiglip(tower, config);
  config["scale_factor"] = tower.own.RequiredInteger("projector.scale_factor", 1, side);
  nlohmann::json& processor = config["image_processor"];
  processor["max_image_size"]["longest_edge"] = side;
  processor["size"]["longest_edge"] = tower.own.Integer("preproc_image_size", 1, kMostSide).value_or(4 * side);
}

// llama.cpp's converter puts the two rows of each rotated pair side by side, and Ollama's leaves them.
void RestorePixtral(StoredTower& tower, nlohmann::json& config) {
  const int64_t side = RestoreImages(tower, config);
  nlohmann::json& own = config["own"];
  own["hidden_act"] = tower.shared.Flag("use_gelu") == true ? "gelu" : "silu";
  if (const double base = tower.own.Number("rope.freq_base", 0, 1e30).value_or(0); base != 0) own["rope_theta"] = base;
  config["image_processor"]["size"]["longest_edge"] = side;
  if (!tower.tensors.contains("mm.patch_merger.weight")) return tower.own.Refuse("Pixtral 12B's tower");
  const Settings& merging = tower.by_ollama ? tower.shared : tower.own;
  config["spatial_merge_size"] = merging.RequiredInteger("spatial_merge_size", 1, side);
  tower.tensors.erase("v.token_embd.img_break");  // A copy of the text model's row.
  if (tower.by_ollama) return;
  const int64_t pairs = own["hidden_size"].get<int64_t>() / own["num_attention_heads"].get<int64_t>() / 2;
  for (int64_t i = 0; pairs > 0 && i < own["num_hidden_layers"].get<int64_t>(); ++i) {
    for (const char* module : {".attn_q.weight", ".attn_k.weight"}) {
      StoredTensor* matrix = FindOfRank(tower, Cat("v.blk.", i, module), 2);
      if (matrix != nullptr && matrix->shape[0] % (2 * pairs) == 0) TransposeRows(*matrix, pairs, 2);
    }
  }
}

void RestoreGemma4Vision(StoredTower& tower, nlohmann::json& config) {
  nlohmann::json& own = config["own"];
  RestoreSizes(tower, own);
  own["num_key_value_heads"] = own["num_attention_heads"].get<int64_t>();
  own["head_dim"] = tower.SizeOf("v.blk.0.attn_q_norm.weight", 0);
  own["patch_size"] = tower.own.RequiredInteger("patch_size", 1, kMostSide);
  own["pooling_kernel_size"] = tower.own.Integer("projector.scale_factor", 1, kMostSide).value_or(3);
  own["position_embedding_size"] = tower.SizeOf("v.position_embd.weight", 1);
  own["standardize"] = tower.tensors.contains("v.std_bias");
  tower.tensors.erase("v.clamp_data");  // Ollama's copy of the bounds.
  if (StoredTensor* kernel = FindOfRank(tower, "v.patch_embd.weight", 4)) {
    const std::vector<int64_t>& shape = kernel->shape;
    *kernel = JoinedRows(*kernel, {shape[0], shape[1] * shape[2] * shape[3]});
  }
}

void RestoreGemma4Audio(StoredTower& tower, nlohmann::json& config) {
  nlohmann::json& own = config["own"];
  RestoreSizes(tower, own);
  own["subsampling_conv_channels"] = {tower.SizeOf("a.conv1d.0.weight", 0), tower.SizeOf("a.conv1d.1.weight", 0)};
  own["conv_kernel_size"] = tower.SizeOf("a.blk.0.conv_dw.weight", 1);
  own["output_proj_dims"] = tower.SizeOf("a.pre_encode.out.weight", 0);
  for (int64_t i = 0; i < own["num_hidden_layers"].get<int64_t>(); ++i) {
    if (StoredTensor* kernel = FindOfRank(tower, Cat("a.blk.", i, ".conv_dw.weight"), 2)) {
      kernel->shape.insert(kernel->shape.begin() + 1, 1);
    }
    if (StoredTensor* scale = FindOfRank(tower, Cat("a.blk.", i, ".per_dim_scale.weight"), 1)) {
      MapValues(*scale, [](float softplus) { return softplus > 20 ? softplus : std::log(std::expm1(softplus)); });
    }
  }
}

// A cell is three patches across.
void RestoreUnifiedVision(StoredTower& tower, nlohmann::json& config) {
  nlohmann::json& own = config["own"];
  own["patch_size"] = std::lround(std::sqrt(tower.SizeOf("v.patch_embd.weight", 1) / 3.0)) / 3;
  own["mm_embed_dim"] = own["output_proj_dims"] = tower.SizeOf("v.patch_embd.weight", 0);
  own["mm_posemb_size"] = tower.SizeOf("v.position_embd.weight", 1);
  if (StoredTensor* table = FindOfRank(tower, "v.position_embd.weight", 3)) {
    TransposeRows(*table, table->shape[0], table->shape[1]);
    std::swap(table->shape[0], table->shape[1]);
  }
}

void RestoreUnifiedAudio(StoredTower& tower, nlohmann::json& config) {
  config["own"]["audio_embed_dim"] = tower.SizeOf("mm.a.input_projection.weight", 1);
}

// clang-format off
const ModuleNames kSiglipLayer = {
    {"ln1", "layer_norm1"}, {"attn_q", "self_attn.q_proj"}, {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"}, {"attn_out", "self_attn.out_proj"},
    {"ln2", "layer_norm2"}, {"ffn_up", "mlp.fc1"}, {"ffn_down", "mlp.fc2"}};

const ModuleNames kPixtralLayer = {
    {"ln1", "attention_norm"}, {"attn_q", "attention.q_proj"}, {"attn_k", "attention.k_proj"},
    {"attn_v", "attention.v_proj"}, {"attn_out", "attention.o_proj"},
    {"ln2", "ffn_norm"}, {"ffn_gate", "feed_forward.gate_proj"}, {"ffn_up", "feed_forward.up_proj"},
    {"ffn_down", "feed_forward.down_proj"}};

const ModuleNames kGemma4VisionLayer = {
    {"ln1", "input_layernorm"}, {"attn_q", "self_attn.q_proj"}, {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k", "self_attn.k_proj"}, {"attn_k_norm", "self_attn.k_norm"}, {"attn_v", "self_attn.v_proj"},
    {"attn_out", "self_attn.o_proj"}, {"attn_post_norm", "post_attention_layernorm"},
    {"ln2", "pre_feedforward_layernorm"}, {"ffn_gate", "mlp.gate_proj"}, {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"}, {"ffn_post_norm", "post_feedforward_layernorm"}};

const ModuleNames kConformerLayer = {
    {"ffn_norm", "feed_forward1.pre_layer_norm"}, {"ffn_up", "feed_forward1.ffw_layer_1"},
    {"ffn_down", "feed_forward1.ffw_layer_2"}, {"ffn_post_norm", "feed_forward1.post_layer_norm"},
    {"attn_pre_norm", "norm_pre_attn"}, {"attn_q", "self_attn.q_proj"}, {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"}, {"attn_k_rel", "self_attn.relative_k_proj"},
    {"per_dim_scale.weight", "self_attn.per_dim_scale"}, {"attn_out", "self_attn.post"},
    {"attn_post_norm", "norm_post_attn"},
    {"conv_norm", "lconv1d.pre_layer_norm"}, {"conv_pw1", "lconv1d.linear_start"},
    {"conv_dw", "lconv1d.depthwise_conv1d"}, {"norm_conv", "lconv1d.conv_norm"}, {"conv_pw2", "lconv1d.linear_end"},
    {"ffn_norm_1", "feed_forward2.pre_layer_norm"}, {"ffn_up_1", "feed_forward2.ffw_layer_1"},
    {"ffn_down_1", "feed_forward2.ffw_layer_2"}, {"ffn_post_norm_1", "feed_forward2.post_layer_norm"},
    {"ln2", "norm_out"}};

const Projector kProjectors[] = {
    {.name = "gemma3", .model_type = "gemma3", .text_family = "gemma3", .marker = "<start_of_image>",
     .last_matrix = "mm.input_projection.weight", .output_axis = 1,
     .outer_modules = {{"v.patch_embd", "vision_tower.embeddings.patch_embedding"},
                       {"v.position_embd", "vision_tower.embeddings.position_embedding"},
                       {"v.post_ln", "vision_tower.post_layernorm"},
                       {"mm.soft_emb_norm", "multi_modal_projector.mm_soft_emb_norm"},
                       {"mm.input_projection.weight", "multi_modal_projector.mm_input_projection_weight"}},
     .layer_prefix = "vision_tower.encoder.layers.", .layer_modules = kSiglipLayer, .restore = RestoreGemma3},

    {.name = "idefics3", .model_type = "idefics3", .text_family = "llama", .marker = "<fake_token_around_image>",
     .last_matrix = "mm.model.fc.weight",
     .outer_modules = {{"v.patch_embd", "vision_model.embeddings.patch_embedding"},
                       {"v.position_embd", "vision_model.embeddings.position_embedding"},
                       {"v.post_ln", "vision_model.post_layernorm"},
                       {"mm.model.fc", "connector.modality_projection.proj"}},
     .layer_prefix = "vision_model.encoder.layers.", .layer_modules = kSiglipLayer, .restore = RestoreIdefics3},

    {.name = "pixtral", .model_type = "mistral3", .text_family = "llama", .marker = "[IMG]",
     .last_matrix = "mm.2.weight",
     .outer_modules = {{"v.patch_embd", "vision_tower.patch_conv"}, {"v.pre_ln", "vision_tower.ln_pre"},
                       {"mm.input_norm", "multi_modal_projector.norm"},
                       {"mm.patch_merger", "multi_modal_projector.patch_merger.merging_layer"},
                       {"mm.1", "multi_modal_projector.linear_1"}, {"mm.2", "multi_modal_projector.linear_2"}},
     .layer_prefix = "vision_tower.transformer.layers.", .layer_modules = kPixtralLayer, .restore = RestorePixtral},

    {.name = "gemma4v", .model_type = "gemma4", .text_family = "gemma4", .marker = "<|image>",
     .last_matrix = "mm.input_projection.weight",
     .outer_modules = {{"v.patch_embd", "vision_tower.patch_embedder.input_proj"},
                       {"v.position_embd.weight", "vision_tower.patch_embedder.position_embedding_table"},
                       {"v.std_bias", "vision_tower.std_bias"}, {"v.std_scale", "vision_tower.std_scale"},
                       {"mm.input_projection", "embed_vision.embedding_projection"}},
     .layer_prefix = "vision_tower.encoder.layers.", .layer_modules = kGemma4VisionLayer,
     .restore = RestoreGemma4Vision},

    {.name = "gemma4a", .modality = schema::Modality::Audio, .model_type = "gemma4", .text_family = "gemma4",
     .marker = "<|audio>", .last_matrix = "mm.a.input_projection.weight",
     .outer_modules = {{"a.conv1d.0", "audio_tower.subsample_conv_projection.layer0.conv"},
                       {"a.conv1d.0.norm", "audio_tower.subsample_conv_projection.layer0.norm"},
                       {"a.conv1d.1", "audio_tower.subsample_conv_projection.layer1.conv"},
                       {"a.conv1d.1.norm", "audio_tower.subsample_conv_projection.layer1.norm"},
                       {"a.input_projection", "audio_tower.subsample_conv_projection.input_proj_linear"},
                       {"a.pre_encode.out", "audio_tower.output_proj"},
                       {"mm.a.input_projection", "embed_audio.embedding_projection"}},
     .layer_prefix = "audio_tower.layers.", .layer_modules = kConformerLayer, .restore = RestoreGemma4Audio},

    {.name = "gemma4uv", .model_type = "gemma4_unified", .text_family = "gemma4", .marker = "<|image>",
     .last_matrix = "mm.input_projection.weight",
     .outer_modules = {{"v.patch_norm.1", "vision_embedder.patch_ln1"}, {"v.patch_embd", "vision_embedder.patch_dense"},
                       {"v.patch_norm.2", "vision_embedder.patch_ln2"},
                       {"v.position_embd.weight", "vision_embedder.pos_embedding"},
                       {"v.patch_norm.3", "vision_embedder.pos_norm"},
                       {"mm.input_projection", "embed_vision.embedding_projection"}},
     .restore = RestoreUnifiedVision},

    {.name = "gemma4ua", .modality = schema::Modality::Audio, .model_type = "gemma4_unified", .text_family = "gemma4",
     .marker = "<|audio>", .last_matrix = "mm.a.input_projection.weight",
     .outer_modules = {{"mm.a.input_projection", "embed_audio.embedding_projection"}},
     .restore = RestoreUnifiedAudio}};
// clang-format on

}  // namespace

std::span<const Projector> Projectors() { return kProjectors; }

}  // namespace gemcut
