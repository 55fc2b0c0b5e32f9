// Decides which devices a checkpoint is compiled for, and how much of it a GPU gets.
#pragma once

#include <filesystem>

#include "runtime/executor/step_options.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// What --device and --gpu-memory tell the runtime.
absl::StatusOr<DeviceOptions> DeviceOptionsOf(const ModelOptions& options);

enum class Purpose {
  kRun,   // Here and now, so a missing GPU is refused before compiling.
  kKeep,  // In the cache.
  kShip,  // As a file, which must still run without this machine's GPU unless the user says otherwise.
};

// The options with a `device` and a share as the compiler takes them. It says what it chose for the user, and why.
// `options.draft` must be a path, as from WithDraftLocated.
absl::StatusOr<ModelOptions> PlanDevices(const std::filesystem::path& checkpoint, ModelOptions options,
                                         const EngineFlags& engine, Purpose purpose);

}  // namespace gemcut::cli
