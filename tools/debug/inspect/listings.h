// The long parts of `gemcut inspect`, as text. Each takes the JSON of description.h.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::inspect {

std::string ListTensors(const nlohmann::json& model);
std::string ListDispatches(const nlohmann::json& model);

// Merges the "fusions" of a dump's index that differ only in their layer or entry point.
nlohmann::json FoldFusions(const nlohmann::json& decisions);

// The same form from an artifact, which knows only the ops of its kernels.
nlohmann::json FusionsOfKernels(const nlohmann::json& model);

std::string ListFusions(const nlohmann::json& folded);

}  // namespace gemcut::inspect
