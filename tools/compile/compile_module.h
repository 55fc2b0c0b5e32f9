// From a module of primitives to an artifact.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/target.h"
#include "backends/weight_source.h"
#include "mlir/IR/BuiltinOps.h"
#include "passes/passes.h"
#include "runtime/artifact/manifest_generated.h"
#include "tools/placement/gpu_share.h"

namespace gemcut {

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
};

struct ModuleOptions {
  std::vector<cpu::Target> targets;            // The best first.
  std::vector<std::string> devices = {"cpu"};  // "cpu", "vulkan" or "metal", the preferred first.
  std::optional<GpuShare> gpu_share = {};      // None if a GPU runs it all.
  std::filesystem::path output;
  std::filesystem::path dump_folder;                            // Empty for no dumps.
  std::function<void(uint64_t done, uint64_t total)> progress;  // Optional: bytes of weights written.
  std::set<int64_t> dump_layers = {};                           // Empty for all.
  // Where to stop short of an artifact. `output` then gets the graph as text or, after the kernels, the manifest alone.
  std::string last_stage = {};
  std::span<const passes::GraphPass> pipeline = passes::Pipeline();
  std::filesystem::path first_dump = {};  // The file that the module was read from, if any.
};

// Tells the passes which device they work for.
void RecordTarget(mlir::ModuleOp module, const std::string& device, const ModuleOptions& options);

// The names in `cpu` or, with none, those that suit the machines that have these devices.
std::string CpuFor(const std::string& cpu, const std::vector<std::string>& devices);

// Runs the passes, generates the kernels, and writes the artifact. `module` is left as planned for the last device.
// Every entry point follows the convention of ir::EntryArgument.
absl::Status CompileModule(mlir::ModuleOp module, const ArtifactContents& contents, const ModuleOptions& options);

}  // namespace gemcut
