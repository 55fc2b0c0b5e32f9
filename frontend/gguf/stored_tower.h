// A tower as a GGUF file holds it: llama.cpp's projector file (mmproj), or Ollama's file of a whole model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/settings.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

struct StoredTower {
  std::string projector;  // llama.cpp's name for its kind, such as "gemma4v".
  bool by_ollama = false;
  Settings shared;                                           // The keys under the file's architecture.
  Settings own;                                              // Those for its modality.
  std::map<std::string, StoredTensor, std::less<>> tensors;  // By their names in an mmproj file.

  // Zero unless there is such a tensor, with such an axis.
  int64_t SizeOf(std::string_view tensor, size_t axis) const;
};

// Gives none for a file of a text model alone. `file` must outlive the result.
absl::StatusOr<std::vector<StoredTower>> ReadStoredTowers(const GgufFile& file);

}  // namespace gemcut
