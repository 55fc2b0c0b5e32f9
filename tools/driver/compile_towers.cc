#include "tools/driver/compile_towers.h"

#include "ir/dialect/attributes.h"
#include "tools/driver/checkpoint_module.h"

namespace gemcut {

absl::Status CompileTower(const Checkpoint& tower, mlir::ModuleOp text, bool quantizes, ModuleOptions options) {
  if (options.gpu_share) {  // A GPU that cannot hold all the text model has no room for a tower.
    options.devices = {"cpu"};
    options.gpu_share.reset();
  }
  // The text model may leave a GPU no room, and the tower then runs on the CPU.
  if (options.last_stage.empty() && !llvm::is_contained(options.devices, "cpu")) options.devices.emplace_back("cpu");
  options.first_dump.clear();
  passes::Profile profile = ProfileOf(text);
  FitToModel(profile, tower);
  ASSIGN_OR_RETURN(const auto module, EmitModule(*text.getContext(), tower, profile, quantizes ? "q8_0" : ""));
  const ArtifactContents contents{
      .weights = WeightsOf(tower), .model = DescribeModel(tower), .profile = passes::ToJson(profile)};
  return CompileModule(*module, contents, options);
}

absl::Status TowerArtifacts::Add(const Checkpoint& tower, mlir::ModuleOp text, bool quantizes, ModuleOptions options,
                                 ArtifactContents& contents) {
  ASSIGN_OR_RETURN(folders_.emplace_back(), TemporaryFolder::Create());
  options.output = *folders_.back() / "tower.gemcut";
  RETURN_IF_ERROR(CompileTower(tower, text, quantizes, options));
  ASSIGN_OR_RETURN(files_.emplace_back(), MappedFile::Open(options.output));
  contents.towers.push_back({tower.config.tower.value().processing, files_.back()->bytes()});
  return absl::OkStatus();
}

}  // namespace gemcut
