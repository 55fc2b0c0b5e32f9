// What a GGUF file is for, by its header and whatever its name.
#pragma once

#include "frontend/gguf/gguf.h"

namespace gemcut {

// Of the files in a folder, it stands for one of the earliest role.
enum class GgufRole { kModel, kDrafter, kAdapter, kProjector, kOther };

GgufRole RoleOf(const GgufFile& file);

// Of a vision or audio tower or its projector, which Ollama keeps in one file with the text model.
bool IsTowerTensor(std::string_view name);

// The error for a model that only Ollama can run. `sign` is what gives it away.
absl::Status OllamaLayout(const std::filesystem::path& path, std::string_view sign);

}  // namespace gemcut
