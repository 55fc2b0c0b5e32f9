#include "frontend/checkpoint/output_check.h"

namespace gemcut {

namespace fs = std::filesystem;

absl::Status CheckOutputSparesModel(const fs::path& output, const fs::path& model) {
  std::error_code ignored;
  const fs::path extension = output.extension();
  const bool is_result = extension == ".gemcut" || extension == ".npy";
  const bool in_folder =
      !is_result && output.has_filename() && fs::equivalent(output, model / output.filename(), ignored);
  if (in_folder || fs::equivalent(output, model, ignored)) {
    return Invalid("-o would replace ", output, ", which belongs to the model; choose another name");
  }
  if ((extension == ".gguf" || extension == ".safetensors") && fs::exists(output, ignored)) {
    return Invalid("-o would replace ", output, ", which holds a model's weights; choose another name");
  }
  return absl::OkStatus();
}

}  // namespace gemcut
