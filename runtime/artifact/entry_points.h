// What entry points declare, and how a batch is matched to their inputs. The compiler and the runtime share this.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/artifact/batch.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/file.h"

namespace gemcut {

using schema::EntryKind;

// The inputs and outputs that the runtime supplies and reads for the kinds that it knows. docs/ir.md describes them.
inline constexpr const char* kTokensInput = "tokens";
inline constexpr const char* kPositionsInput = "positions";
inline constexpr const char* kSequencesInput = "sequences";
inline constexpr const char* kWantedInput = "wanted";
inline constexpr const char* kTokenTypesInput = "token_types";
inline constexpr const char* kStatesInput = "states";
inline constexpr const char* kRotaryPositionsInput = "rotary_positions";
inline constexpr const char* kSoftTokensInput = "soft_tokens";
inline constexpr const char* kIsSoftInput = "is_soft";
inline constexpr const char* kUntilInput = "until";
inline constexpr const char* kFeaturesInput = "features";
inline constexpr const char* kGridXInput = "grid_x";
inline constexpr const char* kGridYInput = "grid_y";
inline constexpr const char* kNeighboursInput = "neighbours";
inline constexpr const char* kTapsInput = "taps";
inline constexpr const char* kSoftTokensOutput = "soft_tokens";
inline constexpr const char* kLogitsOutput = "logits";
inline constexpr const char* kEmbeddingsOutput = "embeddings";
inline constexpr const char* kStatesOutput = "states";
inline constexpr const char* kTokensOutput = "tokens";

// The kind as the IR and profile files spell it, such as "prefill".
std::string KindName(EntryKind kind);
std::optional<EntryKind> KindNamed(std::string_view name);

// Whether the usual step of such an entry point has many rows, of which few are wanted.
inline bool TakesPrompts(EntryKind kind) {
  return kind == EntryKind::Prefill || kind == EntryKind::Embed || kind == EntryKind::Tower;
}

// Whether its first output is the model's logits over the vocabulary, which the sampler reads.
inline bool IsSampled(EntryKind kind) { return kind == EntryKind::Prefill || kind == EntryKind::Decode; }

// FlatBuffers stores an empty list as no list. This returns an empty one in its place.
template <typename T>
const flatbuffers::Vector<T>& OrEmpty(const flatbuffers::Vector<T>* list) {
  static constexpr flatbuffers::uoffset_t kNoElements = 0;
  return list != nullptr ? *list : *reinterpret_cast<const flatbuffers::Vector<T>*>(&kNoElements);
}

template <typename T>
bool IsEmpty(const flatbuffers::Vector<T>* list) {
  return list == nullptr || list->begin() == list->end();
}

inline bool IsReranker(const schema::Manifest& manifest) {
  return manifest.embedding() != nullptr && manifest.embedding()->score() != schema::Score::None;
}

inline const schema::Output& FirstOutput(const schema::EntryPoint& entry) { return *entry.outputs()->Get(0); }

// Returns null if the entry point has no output of that name.
const schema::Output* FindOutput(const schema::EntryPoint& entry, std::string_view name);

// Returns the batch's bytes for each of the `declared` inputs of the entry point named `entry`, in order. An input that
// is missing, undeclared, or of the wrong type or size is an error. A batch of text may omit those for soft tokens and
// token types, and no bytes then stand for zeros.
absl::StatusOr<std::vector<Bytes>> BindInputs(std::string_view entry, std::span<const schema::InputT> declared,
                                              const Batch& batch);
absl::StatusOr<std::vector<Bytes>> BindInputs(const schema::EntryPoint& entry, const Batch& batch);

}  // namespace gemcut
