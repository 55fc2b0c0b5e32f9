// From a module of primitives to an artifact.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/artifact/writer.h"
#include "backends/cpu/simd/target.h"
#include "mlir/IR/BuiltinOps.h"
#include "passes/passes.h"
#include "tools/placement/fit.h"

namespace gemcut {

struct ModuleOptions {
  std::vector<cpu::Target> targets;            // The best first.
  std::vector<std::string> devices = {"cpu"};  // "cpu", "vulkan" or "metal", the preferred first.
  std::optional<GpuOffload> gpu_share = {};    // None if a GPU runs it all.
  std::filesystem::path output;
  std::filesystem::path dump_folder;  // Empty for no dumps.
  WriteProgress progress;
  std::set<int64_t> dump_layers = {};  // Empty for all.
  // Where to stop short of an artifact. `output` then gets the graph as text or, after the kernels, the manifest alone.
  std::string last_stage = {};
  std::span<const passes::GraphPass> pipeline = passes::Pipeline();
  std::filesystem::path first_dump = {};  // The file that the module was read from, if any.
};

// Tells the passes which device they work for.
void RecordTarget(mlir::ModuleOp module, const std::string& device, const ModuleOptions& options);

// Returns `cpu` or, if it is empty, the default CPU targets for these devices. Several devices mean any machine.
std::string CpuFor(const std::string& cpu, const std::vector<std::string>& devices);

// Runs the passes, generates the kernels, and writes the artifact. `module` is left as planned for the last device.
// Every entry point must be declared, as in ir/dialect/entry_points.h.
absl::Status CompileModule(mlir::ModuleOp module, const ArtifactContents& contents, const ModuleOptions& options);

}  // namespace gemcut
