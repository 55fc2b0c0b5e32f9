// The forward pass of each family in the registry.
#pragma once

#include <string_view>

#include "frontend/builder/towers.h"

namespace gemcut::models {

// `family` is a ModelConfig::family that the registry lists as a model, an assistant or a tower.
ModelFunction* ForFamily(std::string_view family);
AssistantFunction* ForAssistant(std::string_view family);
std::vector<TowerStage> ForTower(std::string_view family);

}  // namespace gemcut::models
