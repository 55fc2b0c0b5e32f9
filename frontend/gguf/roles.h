// What a GGUF file is for, by its header and whatever its name.
#pragma once

#include "frontend/gguf/gguf.h"

namespace gemcut {

// In order of preference, for choosing among the files in a folder.
enum class GgufRole { kModel, kDrafter, kAdapter, kProjector, kOther };

GgufRole RoleOf(const GgufFile& file);

// Whether the tensor belongs to a vision or audio tower or its projector, which Ollama stores with the text model.
bool IsTowerTensor(std::string_view name);

// The error for a model that only Ollama can run. `sign` is the evidence.
absl::Status OllamaLayout(const std::filesystem::path& path, std::string_view sign);

}  // namespace gemcut
