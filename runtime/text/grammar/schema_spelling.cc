#include "runtime/text/grammar/schema_spelling.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace gemcut::grammar {
namespace {

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"fields", "properties"}, {"props", "properties"}, {"property", "properties"}, {"members", "properties"},
    {"elements", "items"},    {"choices", "enum"},     {"options", "enum"},        {"values", "enum"},
    {"constant", "const"},    {"regex", "pattern"},    {"regexp", "pattern"},      {"min", "minimum"},
    {"max", "maximum"},       {"minlen", "minLength"}, {"maxlen", "maxLength"}};

std::string Folded(std::string_view name) {
  std::string folded;
  for (const char c : name) {
    if (c != '_' && c != '-' && c != ' ' && c != '$') folded += absl::ascii_tolower(c);
  }
  return folded;
}

// An edit adds, drops or changes a letter, or swaps two.
bool AreWithinEdits(std::string_view a, std::string_view b, int edits) {
  const size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  a.remove_prefix(same);
  b.remove_prefix(same);
  if (a.empty() || b.empty()) return std::cmp_less_equal(a.size() + b.size(), edits);
  if (edits == 0) return false;
  const auto skipping = [&](size_t i, size_t j) { return AreWithinEdits(a.substr(i), b.substr(j), edits - 1); };
  const bool is_swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return skipping(1, 0) || skipping(0, 1) || skipping(1, 1) || (is_swapped && skipping(2, 2));
}

}  // namespace

bool IsMeantAs(std::string_view name, std::string_view keyword) {
  constexpr size_t kLongestName = 32;
  if (name.size() > kLongestName) return false;
  const std::string given = Folded(name), right = Folded(keyword);
  if (std::ranges::count(kSynonyms, std::pair<std::string_view, std::string_view>(given, keyword)) > 0) return true;
  if (absl::StrContains(given, "min") && absl::StrContains(right, "max")) return false;
  if (absl::StrContains(given, "max") && absl::StrContains(right, "min")) return false;
  return AreWithinEdits(given, right, right.size() < 4 ? 0 : right.size() < 10 ? 1 : 2);
}

}  // namespace gemcut::grammar
