// From a checkpoint on disk to an artifact.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "passes/passes.h"
#include "runtime/platform/status.h"
#include "tools/placement/fit.h"
#include "tools/quantize/progress.h"

namespace gemcut {

// The options of a compile, spelled as on the command line.
struct CompileRequest {
  std::string checkpoint;
  std::string output;
  std::vector<std::string> devices = {"cpu"};
  bool has_own_devices = false;                          // Whether they replace those of `first_dump`.
  std::optional<int64_t> gpu_layers, gpu_expert_layers;  // If either is given, only those layers are offloaded.
  std::string cpu;                                       // Empty for the default of CpuFor.
  std::string profile;                                   // Empty for the one that suits the checkpoint.
  std::string quantize;                                  // A mix or bits. Empty to keep the checkpoint's encodings.
  int64_t size = 0;              // The most bytes for the artifact, in place of `quantize`. 0 for any.
  std::string calibration_file;  // Empty for the model's own text.
  std::string kv;                // Empty for the profile's.
  std::string assistant;         // A checkpoint, or empty for none.
  std::string mmproj;            // Empty for the towers that came with the model.
  bool text_only = false;
  std::string adapter;       // A LoRA adapter to store. Empty for none.
  int64_t adapter_rank = 0;  // Of the slots for adapters. 0 for none.
  std::string tower;  // The one that the dumps and `last_stage` are of: "vision" or "audio". Empty for the text model.
  std::string dump_folder;
  std::set<int64_t> dump_layers;  // Empty for all.
  std::string first_dump;         // A dump to resume from. Empty for none.
  std::string last_stage;         // As in ModuleOptions.
  std::span<const passes::GraphPass> pipeline = passes::Pipeline();
  bool without_dense = false;  // Accepts an EmbeddingGemma that lacks its Dense modules.
  bool random_weights = false;
  std::string defaults_file;  // Holds a schema::Defaults to store. Empty for none.
  std::string inputs_file;    // Gets the text of an InputLog of the checkpoints. Empty for none.
};

struct CompileListener {
  std::function<void(const std::string& text)> note;            // Reports a choice that was made for the user.
  std::function<void(uint64_t done, uint64_t total)> progress;  // Reports the bytes of weights written.
  quantize::Progress quantizing = [](std::string_view, int64_t, int64_t) {};
};

// None if a GPU runs it all.
std::optional<GpuOffload> GpuShareOf(const CompileRequest& request, const Checkpoint& checkpoint);

absl::Status CompileCheckpoint(const CompileRequest& request, const CompileListener& listener);

}  // namespace gemcut
