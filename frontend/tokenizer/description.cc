#include "frontend/tokenizer/description.h"

#include <array>
#include <charconv>

#include "runtime/platform/saved_text.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

// A printable Latin-1 byte is itself, and the 68 others are, in order, the characters from U+0100.
constexpr auto kCharacterOfByte = [] {
  std::array<char32_t, 256> characters{};
  char32_t next = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = printable ? byte : next++;
  }
  return characters;
}();

constexpr auto kByteOfCharacter = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[kCharacterOfByte[byte]] = byte;
  return bytes;
}();

}  // namespace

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

std::string SpellBytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) unicode::Append(kCharacterOfByte[static_cast<uint8_t>(byte)], spelling);
  return spelling;
}

std::optional<std::string> BytesOfSpelling(std::string_view spelling) {
  std::string bytes;
  while (!spelling.empty()) {
    const unicode::Character character = unicode::First(spelling);
    if (character.code >= kByteOfCharacter.size() || kByteOfCharacter[character.code] < 0) return std::nullopt;
    bytes += static_cast<char>(kByteOfCharacter[character.code]);
    spelling.remove_prefix(character.bytes);
  }
  return bytes;
}

}  // namespace gemcut
