// The names of a split GGUF file's parts.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace gemcut {

// "STEM-00002-of-00003.gguf".
struct SplitName {
  static std::optional<SplitName> Parse(std::string_view name) {
    constexpr std::string_view kForm = "-#####-of-#####.gguf";
    if (name.size() < kForm.size()) return std::nullopt;
    const std::string_view tail = name.substr(name.size() - kForm.size());
    const auto fits = [](char form, char c) { return form == '#' ? absl::ascii_isdigit(c) : form == c; };
    if (!std::ranges::equal(kForm, tail, fits)) return std::nullopt;
    const int count = std::stoi(std::string(tail.substr(kForm.rfind('-') + 1)));
    if (count == 0) return std::nullopt;
    return SplitName{std::string(name.substr(0, name.size() - kForm.size())), count};
  }

  // Counts from one.
  std::string Part(int number) const { return absl::StrFormat("%s-%05d-of-%05d.gguf", stem, number, count); }

  std::string stem;
  int count = 0;
};

}  // namespace gemcut
