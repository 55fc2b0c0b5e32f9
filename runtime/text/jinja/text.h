// A string that records the origin of every byte.
#pragma once

#include <string>
#include <string_view>

#include "runtime/text/jinja/budget.h"
#include "runtime/text/jinja/unicode.h"

namespace gemcut::jinja {

// Every origin but kTrusted is untrusted. Callers may number their own from kFirstTraced, to follow a string.
using Origin = char16_t;
inline constexpr Origin kTrusted = 0;
inline constexpr Origin kUntrusted = 1;
inline constexpr Origin kFirstTraced = 2;

class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Origin origin = kUntrusted) { Append(bytes, origin); }

  std::string_view view() const { return bytes_; }
  std::u16string_view origins() const { return origins_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  void Append(std::string_view bytes, Origin origin = kUntrusted);
  void Append(const Text& other) { AppendPart(other, 0, other.size()); }
  // `begin` and `end` count bytes.
  void AppendPart(const Text& other, size_t begin, size_t end);
  Text Part(size_t begin, size_t end) const;

  Vector<Character> Characters() const;
  // The byte offset of the first `needle` at or after `from`, or npos.
  size_t Find(std::string_view needle, size_t from = 0) const;
  size_t FindLast(std::string_view needle, size_t end) const;

  static constexpr size_t npos = std::string_view::npos;

 private:
  template <typename Unit>
  using String = std::basic_string<Unit, std::char_traits<Unit>, Metered<Unit>>;

  void CheckRoomFor(size_t bytes) const;

  String<char> bytes_;
  String<Origin> origins_;
};

}  // namespace gemcut::jinja
