// Lays a compiled program out as a file.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "backends/kernel/program.h"
#include "backends/weights/weight_source.h"
#include "runtime/platform/file.h"

namespace gemcut {

struct CompiledTower {
  schema::TowerT processing;
  Bytes artifact;
};

// What an artifact holds besides the compiled graph.
struct ArtifactContents {
  WeightSource weights;
  schema::ModelT model;
  schema::GenerationT generation;
  std::optional<schema::EmbeddingT> embedding;
  std::optional<schema::AssistantT> assistant;
  std::string profile;      // JSON.
  std::string tokenizer;    // Empty for none.
  std::string inputs = {};  // The text of an InputLog. If one of them changes meanwhile, there is no artifact.
  // For weights that are generated at load: the root mean square of each tensor's, by name. Empty for real ones.
  std::map<std::string, float> random_rms = {};
  std::optional<schema::DefaultsT> defaults = {};
  std::vector<CompiledTower> towers = {};
  std::string why_no_towers = {};
  std::optional<schema::AdapterSlotsT> adapter_slots = {};
  std::string edited_graph = {};  // Empty unless it was compiled from one.
};

// The kernels that the programs' repackings name, for one architecture.
struct Repacker {
  std::string architecture;
  std::string image;
  std::vector<uint64_t> addresses = {};
};

// The contents of an artifact that comes from no checkpoint, such as the self-test's.
ArtifactContents SyntheticContents(const std::string& name, WeightSource weights);

// An optional callback for the number of bytes of weights that have been written.
using WriteProgress = std::function<void(uint64_t done, uint64_t total)>;

// Streams the weights, so memory does not grow with the model. The same inputs give the same bytes.
// The programs are of one model, and share the weights that they lay out alike or repack.
absl::Status WriteArtifact(std::vector<Program> programs, const ArtifactContents& contents,
                           const WriteProgress& progress, AtomicFile& file, std::span<const Repacker> repackers = {});

// The manifest that the artifact would have, but for its sections, which are empty.
absl::Status WriteManifestAlone(std::vector<Program> programs, const ArtifactContents& contents, AtomicFile& file);

}  // namespace gemcut
