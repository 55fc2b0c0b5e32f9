// The steps that both formats take to turn a file's list of tensors into Checkpoint::tensors.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/family.h"

namespace gemcut {

// A tensor's entry in a file's header.
struct TensorRecord {
  StoredTensor tensor;  // The encoding is null for an unsupported type. LocateTensors sets the bytes.
  std::string type;     // As the format names it.
  uint64_t offset = 0;  // From the start of the file.
  uint64_t size = 0;
  std::filesystem::path shard;  // In a folder, the file that holds it.
};

// The bytes that a tensor's shape and encoding call for.
absl::StatusOr<uint64_t> StoredSize(const std::filesystem::path& path, const StoredTensor& tensor);

// Points each record at its bytes, having checked that they lie within the file and apart from the others'.
absl::Status LocateTensors(const std::filesystem::path& path, Bytes file, std::vector<TensorRecord>& records);

// What a quantized module may have beside its weight and bias. Checkpoint::tensors gives their meanings.
inline constexpr std::string_view kSideParameters[] = {"weight_scale", "input_order", "input_step", "output_step"};

// A name such as "blk.3.attn_q.weight", taken apart.
struct TensorName {
  std::optional<int64_t> layer;
  std::string_view module;
  std::string_view parameter;

  static TensorName Parse(std::string_view name, std::string_view layer_prefix);

  // The family's module that has this parameter, by its name in one format. Null if there is none.
  const ModuleName* FindIn(const Family& family, std::string_view ModuleName::* format) const;

  // For a key of Checkpoint::tensors, returns its module's role, such as "attn_q", or "" if it has no module.
  std::string_view RoleIn(const Family& family) const;

  // The key in Checkpoint::tensors, if the family has such a tensor.
  std::optional<std::string> KeyIn(const Family& family, std::string_view ModuleName::* format) const;
};

// Whether a module of this role is a table, whose rows are looked up.
inline bool IsTableRole(std::string_view role) { return role.ends_with("_embd") || role == "token_types"; }

// Removes a number and its dot from after `marker`: "experts.7.up_proj" becomes "experts.up_proj".
std::optional<int64_t> TakeNumberAfter(std::string_view marker, std::string& name);

// Fails for a layer that the config lacks, since dropping one would go unnoticed.
absl::Status CheckLayerExists(const std::filesystem::path& path, std::string_view source_name, const TensorName& name,
                              const ModelConfig& config);

absl::Status AddTensor(const std::filesystem::path& path, std::string key, StoredTensor tensor, Checkpoint& checkpoint);

// Hashes `descriptions` whole, and each tensor's record with a few samples of its bytes.
std::string Fingerprint(std::span<const Bytes> descriptions, const Checkpoint& checkpoint);

// Applies the family's adjustments, then sets vocab_size and tied_head from the token embeddings. A head that is stored
// is used, whatever the config says about tying.
absl::Status FinishTensors(bool may_tie, Checkpoint& checkpoint);

}  // namespace gemcut
