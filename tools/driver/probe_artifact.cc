#include "tools/driver/probe_artifact.h"

#include "backends/artifact/writer.h"
#include "backends/cpu/program.h"
#include "backends/gpu/metal/program.h"
#include "backends/gpu/vulkan/program.h"
#include "backends/kernel/probes.h"
#include "tools/driver/checkpoint_module.h"

namespace gemcut {
namespace {

constexpr uint32_t kLargeBuffers = 6;  // Together they exceed any cache, and every GPU can bind each one.

// Buffer 0 is the small one. "fill" and "read" have the same large ones, so "read" reads what "fill" wrote.
void AddEntryPoint(const std::string& name, Program& program) {
  const bool streams = name == probes::kFill || name == probes::kRead;
  schema::EntryPointT& entry = Append(program.target.entry_points);
  entry.name = name;
  Append(entry.buffers).bytes_per_row = probes::kSmallBytes;
  Append(entry.outputs) = {.name = "sink", .width = probes::kSmallBytes / sizeof(float)};
  const Program::Kernel kernel = program.kernels.at(name);
  for (uint32_t large = 1; large <= (streams ? kLargeBuffers : 1); ++large) {
    schema::DispatchT& dispatch = Append(entry.dispatches);
    dispatch.kernel = kernel.number;
    dispatch.products = streams ? 0 : probes::kProducts;
    dispatch.grid = std::make_unique<schema::Grid>(schema::Extent::Rows, 1, kernel.grid.items_per_block);
    if (streams) {
      Append(entry.buffers).bytes_per_row = probes::kBytes;
      AddBinding(dispatch, schema::Space::Buffer, large, /*written=*/name == probes::kFill);
    }
    AddBinding(dispatch, schema::Space::Buffer, 0, /*written=*/true);
  }
}

}  // namespace

absl::Status CompileProbes(const std::vector<std::string>& devices, const std::vector<cpu::Target>& cpus,
                           const std::filesystem::path& output) {
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(output));
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  std::vector<Program> programs;
  for (const std::string& device : devices) {
    for (size_t i = 0; i < (device == "cpu" ? cpus.size() : 1); ++i) {
      Program& program = programs.emplace_back();
      program.target.device = device;
      program.target.page_tokens = 1;
      RETURN_IF_ERROR(device == "cpu"     ? cpu::AddProbes(*context, cpus[i], program)
                      : device == "metal" ? metal::AddProbes(*context, program)
                                          : vulkan::AddProbes(*context, program));
      for (const auto& kernel : program.target.kernels) AddEntryPoint(kernel->name, program);
    }
  }
  const ArtifactContents contents = SyntheticContents("probes", /*weights=*/nullptr);
  return WriteArtifact(std::move(programs), contents, {}, *file);
}

}  // namespace gemcut
