// The text that the quantizer calibrates on, and the text that it then measures itself on.
#pragma once

#include "tools/quantize/progress.h"
#include "tools/quantize/tapped_model.h"

namespace gemcut::quantize {

inline constexpr size_t kMostCalibrationBytes = size_t{16} << 20;

struct Text {
  std::vector<Sequence> calibration, held_out;  // Neither is empty.
};

struct TextRequest {
  std::shared_ptr<const Artifact> artifact;   // The model, which writes the text if there is no file.
  int64_t tokens;                             // About how many to calibrate on.
  std::string_view file = {}, contents = {};  // The user's text, if `file` is not empty.
};

int64_t SequenceLength(const schema::Model& model);

// Takes windows from all over the user's text. Without that, the model writes its own, or an encoder gets the Openings.
absl::StatusOr<Text> MakeText(const TextRequest& request, const std::shared_ptr<ThreadPool>& pool,
                              const Progress& progress);

}  // namespace gemcut::quantize
