#include "runtime/text/grammar/regex.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "absl/strings/ascii.h"
#include "runtime/platform/unicode.h"

namespace gemcut::grammar {
namespace {

constexpr int kMostGroupDepth = 32;
constexpr size_t kMostPatternBytes = 8192;

CodeSet Complement(CodeSet codes) {
  std::ranges::sort(codes, {}, &CodeRange::first);
  CodeSet others;
  char32_t next = 0;
  for (const CodeRange& range : codes) {
    if (range.first > next) others.push_back({next, range.first - 1});
    next = std::max<char32_t>(next, range.last + 1);
  }
  if (next <= kLastCode) others.push_back({next, kLastCode});
  return others;
}

// \d, \w and \s, as ECMAScript has them.
CodeSet ClassNamed(char name) {
  if (name == 'd') return {{'0', '9'}};
  if (name == 'w') return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
  return {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
          {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : rest_(pattern) {}

  absl::StatusOr<Regex> Alternatives(int depth) {
    if (depth > kMostGroupDepth) return Invalid("groups more than ", kMostGroupDepth, " deep");
    Regex either = {Regex::kEither};
    do {
      ASSIGN_OR_RETURN(either.parts.emplace_back(), Sequence(depth));
    } while (Take("|"));
    if (Take(")") != (depth > 0)) return Invalid("a bracket without its partner");
    return either;
  }

 private:
  bool Take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool AtEndOfSequence() const { return rest_.empty() || rest_.front() == '|' || rest_.front() == ')'; }

  std::optional<int32_t> Number(std::string_view digits, int base = 10) {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc() || (base == 16 && end != digits.data() + digits.size())) return std::nullopt;
    rest_.remove_prefix(end - digits.data());
    return static_cast<int32_t>(std::min<uint32_t>(value, kAnyNumber));
  }

  absl::StatusOr<Regex> Sequence(int depth) {
    Regex sequence = {Regex::kSequence};
    if (depth == 0 && !Take("^")) sequence.parts.push_back({Regex::kAnyText});
    while (!AtEndOfSequence()) {
      if (depth == 0 && (rest_ == "$" || rest_.starts_with("$|")) && Take("$")) return sequence;
      ASSIGN_OR_RETURN(Regex atom, Atom(depth));
      ASSIGN_OR_RETURN(sequence.parts.emplace_back(), Quantified(std::move(atom)));
    }
    if (depth == 0) sequence.parts.push_back({Regex::kAnyText});
    return sequence;
  }

  absl::StatusOr<Regex> Quantified(Regex atom) {
    Regex repeat = {.kind = Regex::kRepeat, .most = kAnyNumber};
    if (Take("+")) {
      repeat.least = 1;
    } else if (Take("?")) {
      repeat.most = 1;
    } else if (Take("{")) {
      repeat.least = Number(rest_).value_or(-1);
      repeat.most = Take(",") ? Number(rest_).value_or(kAnyNumber) : repeat.least;
      if (repeat.least < 0 || repeat.least > repeat.most || !Take("}")) return Invalid("a { that starts no count");
    } else if (!Take("*")) {
      return atom;
    }
    Take("?");                                                            // A lazy repeat matches the same texts.
    if (atom.Shortest() == 0 && !atom.HasAssertions()) repeat.least = 0;  // Empty iterations satisfy any minimum.
    repeat.parts.push_back(std::move(atom));
    return repeat;
  }

  absl::StatusOr<Regex> Atom(int depth) {
    if (Take("(?:")) return Alternatives(depth + 1);
    if (const bool is_negative = Take("(?!"); is_negative || Take("(?=")) {
      Regex lookahead = {is_negative ? Regex::kNegativeLookahead : Regex::kLookahead};
      ASSIGN_OR_RETURN(lookahead.parts.emplace_back(), Alternatives(depth + 1));
      return lookahead;
    }
    if (Take("(?<=") || Take("(?<!")) return Invalid("a lookbehind");
    if (Take("(?<") || Take("(?P<")) {
      rest_.remove_prefix(std::min(rest_.find('>'), rest_.size()));
      return Take(">") ? Alternatives(depth + 1) : Invalid("a group's name that has no end");
    }
    if (rest_.starts_with("(?")) return Invalid("a flag");
    if (Take("(")) return Alternatives(depth + 1);
    if (Take(".")) return Regex{Regex::kCharacter, Complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}})};
    if (Take("^")) return Regex{Regex::kStartAnchor};
    if (Take("$")) return Regex{Regex::kEndAnchor};
    if (Take("*") || Take("+") || Take("?") || Take("{")) return Invalid("a count of nothing");
    ASSIGN_OR_RETURN(CodeSet codes, Take("[") ? Class() : Codes());
    return Regex{Regex::kCharacter, std::move(codes)};
  }

  absl::StatusOr<CodeSet> Class() {
    const bool is_negated = Take("^");
    const auto is_one = [](const CodeSet& codes) { return codes.size() == 1 && codes[0].first == codes[0].last; };
    CodeSet all;
    while (!Take("]")) {
      ASSIGN_OR_RETURN(CodeSet codes, Codes());
      if (is_one(codes) && !rest_.starts_with("-]") && Take("-")) {
        ASSIGN_OR_RETURN(const CodeSet last, Codes());
        if (!is_one(last) || last[0].first < codes[0].first) return Invalid("a range that has no order");
        codes[0].last = last[0].first;
      }
      all.insert(all.end(), codes.begin(), codes.end());
    }
    return is_negated ? Complement(all) : InOrder(all);
  }

  // Parses one character or one escape.
  absl::StatusOr<CodeSet> Codes() {
    const auto one = [](char32_t code) { return CodeSet{{code, code}}; };
    const bool is_escaped = Take("\\");
    if (rest_.empty()) return Invalid("an unfinished class or escape");
    const unicode::Character character = unicode::First(rest_);
    const char letter = rest_.front();
    rest_.remove_prefix(character.bytes);
    if (!is_escaped || !absl::ascii_isalnum(letter)) return one(character.code);
    if (const size_t at = std::string_view("tnvfr").find(letter); at != std::string_view::npos) return one('\t' + at);
    if (letter == 'd' || letter == 'w' || letter == 's') return ClassNamed(letter);
    if (letter == 'D' || letter == 'W' || letter == 'S') return Complement(ClassNamed(absl::ascii_tolower(letter)));
    if (const size_t digits = letter == 'u' ? 4 : 2; (letter == 'u' || letter == 'x') && rest_.size() >= digits) {
      if (const std::optional<int32_t> code = Number(rest_.substr(0, digits), 16)) return one(*code);
    }
    return Invalid("the escape \\", std::string(1, letter));
  }

  std::string_view rest_;
};

int64_t LengthOf(const Regex& regex, bool longest) {
  if (regex.kind == Regex::kCharacter) return 1;
  if (regex.kind >= Regex::kStartAnchor) return 0;
  if (regex.kind == Regex::kAnyText) return longest ? kAnyNumber : 0;
  int64_t length = regex.kind == Regex::kEither && !longest ? kAnyNumber : 0;
  for (const Regex& part : regex.parts) {
    const int64_t own = LengthOf(part, longest);
    length = regex.kind != Regex::kEither ? length + own : longest ? std::max(length, own) : std::min(length, own);
  }
  if (regex.kind == Regex::kRepeat) length *= longest ? regex.most : regex.least;
  return std::min<int64_t>(length, kAnyNumber);
}

}  // namespace

CodeSet InOrder(CodeSet codes) { return Complement(Complement(std::move(codes))); }

int64_t Regex::Shortest() const { return LengthOf(*this, /*longest=*/false); }
int64_t Regex::Longest() const { return LengthOf(*this, /*longest=*/true); }

bool Regex::HasAssertions() const { return kind >= kStartAnchor || std::ranges::any_of(parts, &Regex::HasAssertions); }

absl::StatusOr<Regex> ParseRegex(std::string_view pattern) {
  if (pattern.size() > kMostPatternBytes) return Invalid("more than ", kMostPatternBytes, " bytes");
  return RegexParser(pattern).Alternatives(0);
}

}  // namespace gemcut::grammar
