// What `gemcut verify` asks of the compiler's program, which has the reference interpreter.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::verify {

struct Request {
  std::string artifact, checkpoint;
  std::string assistant;  // The checkpoint of the artifact's assistant, if it has one.
  std::string mmproj;     // As --mmproj names it.
  std::string adapter;    // The one that the artifact stores. Empty for none.
  std::string tower;      // The one to check on noise, in place of the text model. Empty for none.
  std::string device;     // As --device names it. Empty for the artifact's first.
  std::vector<int32_t> prompt;
  int64_t decoded = 0;  // Tokens to generate after it, greedily.
  int64_t chunk = 512;
  int64_t from_position = 0;  // Earlier tokens only run on the device.
  int threads = 0;
  std::string save, against;          // Folders of tensors. Empty for none.
  std::vector<std::string> patterns;  // Globs for the names to save. Empty for all.
  double tolerance = 0;               // The error allowed in a row of `against`.
  bool no_tuning = false;             // Otherwise a GPU runs the schedules that are stored for it.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, artifact, checkpoint, assistant, mmproj, adapter, tower, device, prompt,
                                   decoded, chunk, from_position, threads, save, against, patterns, tolerance,
                                   no_tuning)

}  // namespace gemcut::verify
