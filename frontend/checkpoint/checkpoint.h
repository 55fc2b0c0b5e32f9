// A GGUF file or a Hugging Face folder, read into one form.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "frontend/checkpoint/config.h"
#include "ir/encoding.h"
#include "runtime/platform/file.h"

namespace gemcut {

class GgufFile;

// A tensor as its file holds it. The bytes are mapped, not read, and need not be aligned.
struct StoredTensor {
  std::string source_name;     // Its name in the file.
  std::vector<int64_t> shape;  // Outermost first: [out, in] for a linear.
  const Encoding* encoding = nullptr;
  bool transposed = false;  // Stored [in, out], as GPT-2's linears are in safetensors. `shape` is as stored.
  Bytes bytes;
};

struct Checkpoint {
  std::filesystem::path path;
  std::string name;         // For people: "SmolLM2-135M-Instruct".
  std::string fingerprint;  // Of the contents: the config, the tensor table and samples of the weights.
  ModelConfig config;
  GenerationConfig generation;
  // By transformers' name without the wrapper's prefix, in either format: "embed_tokens.weight",
  // "layers.3.self_attn.q_proj.weight", "norm.weight", "lm_head.weight"; for GPT-2, "h.3.attn.c_attn.bias".
  std::map<std::string, StoredTensor, std::less<>> tensors;
  std::shared_ptr<const GgufFile> gguf;                  // The part with the metadata. Null for a folder.
  std::vector<std::shared_ptr<const MappedFile>> files;  // Keep the tensors' bytes alive.
};

// Reads the headers only. A checkpoint is untrusted: whatever is wrong with it is an error that names the file.
absl::StatusOr<Checkpoint> OpenCheckpoint(const std::filesystem::path& path);

}  // namespace gemcut
