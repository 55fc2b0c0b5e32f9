// Goes on compiling from a graph that was dumped.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "tools/driver/compile_checkpoint.h"
#include "tools/driver/compile_module.h"

namespace gemcut {

// Sets the devices in `options` as the graph records them. The request's own devices, profile and mix replace the
// graph's, if its stage allows that.
absl::Status Resume(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
                    const CompileListener& listener, ModuleOptions& options);

}  // namespace gemcut
