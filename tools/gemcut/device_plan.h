// Decides which devices a checkpoint is compiled for, and how much of it a GPU gets.
#pragma once

#include <filesystem>

#include "runtime/executor/step_options.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// What --device and --gpu-memory tell the runtime.
absl::StatusOr<DeviceOptions> DeviceOptionsOf(const ModelOptions& options);

enum class Purpose {
  kRun,   // To run here and now, so a missing GPU is refused before compiling.
  kKeep,  // To keep in the cache.
  kShip,  // To write a file, which must still run without this machine's GPU unless the user says otherwise.
};

// Fills in the device and the offloaded layers for the compiler, and tells the user of each choice that it makes.
// `options.draft` must be a path, as from WithPartsLocated.
absl::StatusOr<ModelOptions> PlanDevices(const std::filesystem::path& checkpoint, ModelOptions options,
                                         const EngineFlags& engine, Purpose purpose);

}  // namespace gemcut::cli
