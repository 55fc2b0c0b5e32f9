// A GGUF file or a Hugging Face folder, read into one form.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "frontend/checkpoint/config.h"
#include "ir/encodings/encoding.h"
#include "runtime/platform/file.h"

namespace gemcut {

class GgufFile;
struct Family;

// Checkpoint::tensors keeps an attached assistant's tensors under this module.
inline constexpr std::string_view kAssistantModule = "assistant";

// A tensor as its file holds it. The bytes are mapped, not read, and need not be aligned.
struct StoredTensor {
  std::string source_name;     // Its name in the file.
  std::vector<int64_t> shape;  // Outermost first: [out, in] for a linear, and [experts, out, in] for a stack.
  const Encoding* encoding = nullptr;
  bool transposed = false;  // Stored [in, out], as GPT-2's linears are in safetensors. `shape` is as stored.
  Bytes bytes;
  // Replaces `bytes` if the file keeps the tensor in pieces. It writes one row as the encoding stores it, and may be
  // called from several threads at once.
  std::function<void(int64_t row, std::byte* stored)> assemble;
  float random_rms = 0;  // The root mean square of its values, if the checkpoint has random weights.

  // A row spans the last axis.
  int64_t RowCount() const;
  int64_t RowBytes() const { return encoding->RowBytes(shape.empty() ? 1 : shape.back()); }

  // Returns encoded rows, as a view of either the file or `buffer`.
  Bytes Rows(int64_t first, int64_t count, std::vector<std::byte>& buffer) const;
};

struct Checkpoint {
  std::filesystem::path path;
  std::string name;         // For people: "SmolLM2-135M-Instruct".
  std::string fingerprint;  // Of the contents: the config, the tensor table and samples of the weights.
  const Family* family = nullptr;
  ModelConfig config;
  GenerationConfig generation;
  // By transformers' name without the wrapper's prefix, in either format: "embed_tokens.weight",
  // "layers.3.self_attn.q_proj.weight", "norm.weight", "lm_head.weight"; for GPT-2, "h.3.attn.c_attn.bias".
  // Experts are three stacks, "experts.gate_proj.weight", "experts.up_proj.weight" and "experts.down_proj.weight".
  //
  // A module may have these floats beside its "weight":
  //   "weight_scale" multiplies it. For a linear it is [1] or [out]; for experts, [experts, 1] or [experts, out]; and
  //       for a table, [rows, parts], with one for each equal part of a row.
  //   "input_order", of shape [in] or [experts, in], gives the element of a linear's input that each column multiplies.
  //   "input_step" and "output_step", of shape [1] and above 0, say that a linear's input or output is rounded to
  //       a multiple of the step, from -128 to 127.
  //   "input_min", "input_max", "output_min" and "output_max", each one number, clamp a linear's input and output.
  //   "lora_a.weight" and "lora_b.weight" are stacks of LoRA adapters' matrices, of which each row takes one.
  std::map<std::string, StoredTensor, std::less<>> tensors;
  std::shared_ptr<const GgufFile> gguf;                  // The part with the metadata. Null for a folder.
  std::vector<std::shared_ptr<const MappedFile>> files;  // Keep the tensors' bytes alive.
  std::shared_ptr<const Checkpoint> assistant;           // Null until AttachAssistant.
  std::vector<Checkpoint> towers;                        // Empty until AttachTowers.
  std::string why_no_towers;  // A cause and a remedy, if the published model has a tower that is not among them.
  bool random_weights = false;
  std::string adapter_template;  // The chat template of an attached adapter, if it has one.
};

// Random weights need only config.json, or the header of a GGUF file.
enum class WeightValues { kStored, kRandom };

// These three return views of other tensors' rows, and copy no bytes.
// Takes `count` entries of `axis`, from `first` on. The last axis can be cut only between blocks.
StoredTensor Slice(const StoredTensor& whole, size_t axis, int64_t first, int64_t count);
// Joins tensors of one shape and encoding along a new first axis.
StoredTensor Stack(std::vector<StoredTensor> pieces);
// Reshapes a float vector of N numbers to [N, 1].
StoredTensor AsColumn(const StoredTensor& vector);

// The names under which PEFT, MLX and mistral-finetune save a LoRA adapter. One in GGUF is known by its header instead.
inline constexpr std::array kAdapterFiles = {"adapter_config.json", "adapter_model.safetensors",
                                             "adapter_model.bin",   "adapters.safetensors",
                                             "adapters.npz",        "lora.safetensors"};

}  // namespace gemcut
