// What `gemcut verify`, `diff` and `inspect` ask of the compiler's program, which has the reference interpreter.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::verify {

enum class Task { kVerify, kDiff, kTrace };

struct Request {
  Task task = Task::kVerify;
  std::string artifact, checkpoint;
  std::string other;         // The artifact to compare with.
  std::string graph;         // The dump to trace.
  int64_t adapter_rank = 0;  // Of that dump's slots.
  std::string assistant;     // The checkpoint of the artifact's assistant, if it has one.
  std::string mmproj;        // As --mmproj names it.
  std::string adapter;       // The one that the artifact stores. Empty for none.
  std::string tower;         // The one to check on noise, in place of the text model. Empty for none.
  std::string device;        // As --device names it. Empty for the artifact's first.
  std::vector<int32_t> prompt;
  int64_t decoded = 0;  // Tokens to generate after it, greedily.
  int64_t chunk = 512;
  int64_t from_position = 0;  // Earlier tokens only run on the device.
  int threads = 0;
  std::string save, against;          // Folders of tensors. Empty for none.
  std::vector<std::string> patterns;  // Globs for the names to save. Empty for all.
  double tolerance = 0;               // The error allowed in a row of `against` or `other`.
  bool no_tuning = false;             // Otherwise a GPU runs the schedules that are stored for it.
  bool unedited = false;              // Whether the checkpoint's own graph is the reference, even for an edited one.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, task, artifact, checkpoint, other, graph, adapter_rank, unedited, assistant,
                                   mmproj, adapter, tower, device, prompt, decoded, chunk, from_position, threads, save,
                                   against, patterns, tolerance, no_tuning)

}  // namespace gemcut::verify
