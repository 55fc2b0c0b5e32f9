// What `gemcut diff` says of two artifacts.
#pragma once

#include <nlohmann/json.hpp>

namespace gemcut::inspect {

// Takes two artifacts' descriptions, and compares their first targets. Each of the result's sections lists only what
// differs, as objects with a "name", an "a" and a "b". Null stands for something that one of them lacks.
nlohmann::json CompareModels(const nlohmann::json& a, const nlohmann::json& b);

// `comparison` also has the "values" that the compiler's program found.
std::string DescribeComparison(const nlohmann::json& comparison);

}  // namespace gemcut::inspect
