#include "runtime/artifact/bert_normalizer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/functional/function_ref.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

using schema::BertStep;

// The CJK ideographs as the tokenizers library has them: it leaves out U+2B820 to U+2B91F.
constexpr auto kIdeographs = std::to_array<std::pair<char32_t, char32_t>>({{0x3400, 0x4DBF},
                                                                           {0x4E00, 0x9FFF},
                                                                           {0xF900, 0xFAFF},
                                                                           {0x20000, 0x2A6DF},
                                                                           {0x2A700, 0x2B81F},
                                                                           {0x2B920, 0x2CEAF},
                                                                           {0x2F800, 0x2FA1F}});

void Clean(char32_t code, std::string& out) {
  const bool is_layout = code == '\t' || code == '\n' || code == '\r';
  if (code == unicode::kReplacement || (unicode::IsControl(code) && !is_layout)) return;
  unicode::Append(unicode::IsSpace(code) ? ' ' : code, out);
}

void SpaceIdeograph(char32_t code, std::string& out) {
  const bool is_ideograph =
      std::ranges::any_of(kIdeographs, [&](auto range) { return code >= range.first && code <= range.second; });
  if (is_ideograph) out += ' ';
  unicode::Append(code, out);
  if (is_ideograph) out += ' ';
}

void DropAccent(char32_t code, std::string& out) {
  if (!unicode::IsNonspacingMark(code)) unicode::Append(code, out);
}

void Lowercase(char32_t code, std::string& out) { out += unicode::ToCase(code, unicode::Case::kLower); }

std::string Rewrite(std::string_view text, absl::FunctionRef<void(char32_t, std::string&)> rewrite) {
  std::string out;
  while (!text.empty()) {
    const unicode::Character character = unicode::First(text);
    rewrite(character.state == unicode::Character::kValid ? character.code : unicode::kReplacement, out);
    text.remove_prefix(character.bytes);
  }
  return out;
}

}  // namespace

std::string NormalizeForBert(std::string_view text, BertStep steps) {
  const auto has = [&](BertStep step) { return (steps & step) == step; };
  std::string out = Rewrite(text, has(BertStep::Clean) ? Clean : unicode::Append);
  if (has(BertStep::SpaceIdeographs)) out = Rewrite(out, SpaceIdeograph);
  if (has(BertStep::StripAccents)) out = Rewrite(unicode::ToNfd(out), DropAccent);
  if (has(BertStep::Lowercase)) out = Rewrite(out, Lowercase);
  return out;
}

}  // namespace gemcut
