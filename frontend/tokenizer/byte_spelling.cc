#include "frontend/tokenizer/byte_spelling.h"

#include <array>
#include <cstdint>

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
