#include "frontend/tokenizer/description.h"

#include <charconv>

#include "runtime/platform/saved_text.h"

namespace gemcut {

std::optional<TokenDescription> TokenOfType(std::string_view spelling, float score, int64_t type) {
  enum Type { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };
  TokenDescription token{.spelling = std::string(spelling), .score = score, .kind = schema::TokenKind::Text};
  switch (type) {
    case kNormal:
      token.mergeable = true;
      return token;
    case kUnknown:
    case kControl:
      token.kind = schema::TokenKind::Control;
      return token;
    case kUserDefined:
      token.match = Match::kNormalized;
      return token;
    case kUnused:
      token.kind = schema::TokenKind::Unused;
      return token;
    case kByte:
      token.is_byte = true;
      return token;
    default:
      return std::nullopt;
  }
}

std::optional<uint8_t> ByteOfSpelling(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  const char* const end = &spelling.back();
  return std::from_chars(end - 2, end, byte, 16).ptr == end ? std::optional(byte) : std::nullopt;
}

std::optional<MergeDescription> ParseMerge(std::string_view line) {
  const size_t space = line.find(' ', 1);
  if (space == std::string_view::npos) return std::nullopt;
  return MergeDescription{std::string(line.substr(0, space)), std::string(line.substr(space + 1))};
}

absl::StatusOr<std::string> ReadTokenizerText(const std::filesystem::path& path, size_t limit) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, limit));
  return DecodeText(bytes, path.string());
}

absl::Status UnsupportedTokenizer(const std::filesystem::path& path, std::string_view feature) {
  return Unsupported(path, feature, "choose a checkpoint with a tokenizer from docs/tokenizers.md");
}

absl::Status CheckTokenizerLimit(const std::filesystem::path& path, std::string_view what, size_t count, size_t limit) {
  return count <= limit ? absl::OkStatus() : OverLimit(path, what, count, limit);
}

}  // namespace gemcut
