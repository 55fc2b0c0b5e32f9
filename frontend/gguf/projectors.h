// The kinds of tower that GGUF files hold, each with what undoes its conversion from transformers' form.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/gguf/stored_tower.h"

namespace gemcut {

// The names of modules, or of whole tensors: in an mmproj file, and in transformers.
using ModuleNames = std::vector<std::pair<std::string_view, std::string_view>>;

struct Projector {
  std::string_view name;  // A value of clip.projector_type.
  schema::Modality modality = schema::Modality::Image;
  std::string_view model_type;   // In config.json.
  std::string_view text_family;  // Of the models that it serves.
  std::string_view marker;       // A token that they have.
  std::string_view last_matrix;  // Its `output_axis` has their width.
  size_t output_axis = 0;
  ModuleNames outer_modules;
  std::string_view layer_prefix = {};  // In transformers.
  ModuleNames layer_modules = {};
  // Gives its tensors the shapes and values that transformers has. Fills in config.json, with the tower's part under
  // "own", and the image processor's settings under "image_processor". Errors go to the tower's settings.
  void (*restore)(StoredTower& tower, nlohmann::json& config) = nullptr;
};

std::span<const Projector> Projectors();

}  // namespace gemcut
