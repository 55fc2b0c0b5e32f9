// The long parts of `gemcut inspect`, as text. Each takes the JSON of description.h.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::inspect {

std::string ListTensors(const nlohmann::json& model);
std::string ListDispatches(const nlohmann::json& model);

// Merges the "fusions" of a dump's index that differ only in their layer or entry point.
nlohmann::json FoldFusions(const nlohmann::json& decisions);

// Gives a list like that of FoldFusions for an artifact, which records only the ops in each kernel.
nlohmann::json FusionsOfKernels(const nlohmann::json& model);

std::string ListFusions(const nlohmann::json& folded);

}  // namespace gemcut::inspect
