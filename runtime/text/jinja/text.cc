#include "runtime/text/jinja/text.h"

#include "runtime/text/jinja/error.h"

namespace gemcut::jinja {

void Text::CheckRoomFor(size_t bytes) const {
  if (bytes > kMaxTextBytes - size()) {
    Fail("a string is longer than the limit of ", std::to_string(kMaxTextBytes >> 20), " MiB");
  }
  Budget::SpendOnBytes(bytes);
}

void Text::Append(std::string_view bytes, Origin origin) {
  CheckRoomFor(bytes.size());
  bytes_.append(bytes);
  origins_.append(bytes.size(), origin);
}

void Text::AppendPart(const Text& other, size_t begin, size_t end) {
  CheckRoomFor(end - begin);
  bytes_.append(other.bytes_, begin, end - begin);
  origins_.append(other.origins_, begin, end - begin);
}

Text Text::Part(size_t begin, size_t end) const {
  Text part;
  part.AppendPart(*this, begin, end);
  return part;
}

Vector<Character> Text::Characters() const {
  Budget::Spend(size() / 4);
  Vector<Character> characters;
  characters.reserve(size());
  for (size_t offset = 0; offset < size(); offset = characters.back().end) {
    characters.push_back(Decode(view(), offset));
  }
  return characters;
}

// A search can take quadratic time, so each partial match is charged.
size_t Text::Find(std::string_view needle, size_t from) const {
  if (needle.empty()) return from <= size() ? from : npos;
  for (size_t at = view().find(needle[0], from); at != npos; at = view().find(needle[0], at + 1)) {
    Budget::SpendOnBytes(needle.size());
    if (view().substr(at).starts_with(needle)) return at;
  }
  return npos;
}

size_t Text::FindLast(std::string_view needle, size_t end) const {
  for (std::string_view rest = view().substr(0, end); rest.size() >= needle.size(); rest.remove_suffix(1)) {
    Budget::SpendOnBytes(needle.size());
    if (rest.ends_with(needle)) return rest.size() - needle.size();
  }
  return npos;
}

}  // namespace gemcut::jinja
