// From a module of primitives to an artifact.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/target.h"
#include "backends/weight_source.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

// What an artifact holds besides the compiled graph.
struct ArtifactContents {
  WeightSource weights;
  schema::ModelT model;
  schema::GenerationT generation;
  std::optional<schema::EmbeddingT> embedding;
  std::optional<schema::AssistantT> assistant;
  std::string profile;    // JSON.
  std::string tokenizer;  // Empty for none.
};

struct ModuleOptions {
  std::vector<cpu::Target> targets;  // The best first.
  std::filesystem::path output;
  std::filesystem::path dump_folder;                            // Empty for no dumps.
  std::function<void(uint64_t done, uint64_t total)> progress;  // Optional: bytes of weights written.
};

// Runs the passes on `module`, in place, generates its kernels, and writes the artifact. Every entry point follows the
// convention of ir::EntryArgument.
absl::Status CompileModule(mlir::ModuleOp module, const ArtifactContents& contents, const ModuleOptions& options);

}  // namespace gemcut
