// Reads layer numbers out of the names of tensors and values. Passes use the attribute `gemcut.layer` instead.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gemcut::ir {

// The first number in a name such as "layers.3.mlp".
inline std::optional<int64_t> LayerIn(const std::string& name) {
  for (const absl::string_view part : absl::StrSplit(name, '.')) {
    if (int64_t layer = 0; absl::SimpleAtoi(part, &layer)) return layer;
  }
  return std::nullopt;
}

// The 3 in "layer3.q".
inline std::optional<int64_t> LayerOfValue(const std::string& name) {
  return absl::StartsWith(name, "layer") ? LayerIn(name.substr(5, name.find('.') - 5)) : std::nullopt;
}

// Shortens a module's name to a value's: "layer3.q" for "layers.3.self_attn.q_proj". A short name is unchanged.
inline std::string ShortName(const std::string& name) {
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  std::vector<std::string> kept;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string& part = parts[i];
    const std::string next = i + 1 < parts.size() ? parts[i + 1] : "";
    const bool next_says_enough = absl::EndsWith(next, "_proj") || absl::EndsWith(next, "_norm");
    if ((part == "layers" || part == "layer" || part == "h") && LayerIn(next)) {
      kept = {"layer" + parts[++i]};
    } else if (!(next_says_enough && (part == "self_attn" || part == "mlp"))) {
      const absl::string_view stem = absl::StripSuffix(part, "_proj");
      kept.push_back(absl::StrReplaceAll(stem, {{"self_attn", "attn"}, {"layernorm", "norm"}}));
    }
  }
  return absl::StrJoin(kept, ".");
}

}  // namespace gemcut::ir
