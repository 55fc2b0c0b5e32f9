#include "models/models.h"

#include <map>

#include "models/registry.h"

namespace gemcut::models {

#define GEMCUT_DECLARE_MODEL(name) \
  namespace name {                 \
  ModelFunction Forward;           \
  }
#define GEMCUT_DECLARE_ASSISTANT(name) \
  namespace name {                     \
  AssistantFunction Forward;           \
  }
#define GEMCUT_DECLARE_TOWER(name)  \
  namespace name {                  \
  std::vector<TowerStage> Stages(); \
  }
GEMCUT_FAMILIES(GEMCUT_DECLARE_MODEL, GEMCUT_DECLARE_ASSISTANT)
GEMCUT_TOWERS(GEMCUT_DECLARE_TOWER)

#define GEMCUT_FORWARD(name) {#name, name::Forward},
#define GEMCUT_STAGES(name) {#name, name::Stages()},
#define GEMCUT_OMIT(name)

ModelFunction* ForFamily(std::string_view family) {
  return std::map<std::string_view, ModelFunction*>{GEMCUT_FAMILIES(GEMCUT_FORWARD, GEMCUT_OMIT)}.at(family);
}

AssistantFunction* ForAssistant(std::string_view family) {
  return std::map<std::string_view, AssistantFunction*>{GEMCUT_FAMILIES(GEMCUT_OMIT, GEMCUT_FORWARD)}.at(family);
}

std::vector<TowerStage> ForTower(std::string_view family) {
  return std::map<std::string_view, std::vector<TowerStage>>{GEMCUT_TOWERS(GEMCUT_STAGES)}.at(family);
}

}  // namespace gemcut::models
