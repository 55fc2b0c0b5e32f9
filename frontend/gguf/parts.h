// A GGUF model that may be split over files named like NAME-00001-of-00003.gguf.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

// Opens every part, in order, given any one. The first holds the metadata. An unsplit file is its own only part.
absl::StatusOr<std::vector<std::shared_ptr<const GgufFile>>> OpenGgufParts(const std::filesystem::path& path);

// The file's name without its part number or ".gguf", which is the same for all parts of a model.
std::string GgufModelName(const std::filesystem::path& path);

// The name of one part: "STEM-00002-of-00003.gguf".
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
