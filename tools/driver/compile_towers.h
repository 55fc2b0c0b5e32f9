// Compiles a model's towers, each into an artifact of its own that the model's then holds.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/driver/compile_module.h"

namespace gemcut {

// Compiles a tower under the choices of `text`, its model's module. If that is to be quantized, the tower gets q8_0:
// it is bound by arithmetic and not by memory, so fewer bits would lose accuracy and gain no speed.
absl::Status CompileTower(const Checkpoint& tower, mlir::ModuleOp text, bool quantizes, ModuleOptions options);

// Keeps the bytes of the towers that are added to an artifact's contents.
class TowerArtifacts {
 public:
  // The arguments are CompileTower's, but for the output.
  absl::Status Add(const Checkpoint& tower, mlir::ModuleOp text, bool quantizes, ModuleOptions options,
                   ArtifactContents& contents);

 private:
  std::vector<std::unique_ptr<TemporaryFolder>> folders_;
  std::vector<std::unique_ptr<MappedFile>> files_;
};

}  // namespace gemcut
