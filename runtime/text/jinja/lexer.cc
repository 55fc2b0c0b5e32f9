#include "runtime/text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "runtime/platform/saved_text.h"
#include "runtime/text/jinja/budget.h"
#include "runtime/text/jinja/error.h"
#include "runtime/text/jinja/unicode.h"

namespace gemcut::jinja {
namespace {

constexpr size_t npos = std::string_view::npos;

// Removes a byte order mark, converts line ends to "\n", and drops the final one, as Jinja does.
std::string Normalize(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    Fail("it is larger than the limit of ", std::to_string(kMaxSourceBytes >> 20), " MiB");
  }
  source = WithoutByteOrderMark(source);
  std::string text;
  for (size_t at = 0; at < source.size();) {
    const auto [code, begin, end] = Decode(source, at);
    if (code == kStrayByte || code == 0) FailAt(1 + std::ranges::count(text, '\n'), "it is not saved as UTF-8");
    text += code == '\r' ? "\n" : source.substr(begin, end - begin);
    at = source.substr(begin).starts_with("\r\n") ? end + 1 : end;
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

size_t SkipSpace(std::string_view text, size_t at) {
  while (at < text.size() && IsSpace(Decode(text, at).code)) at = Decode(text, at).end;
  return at;
}

std::string_view WithoutTrailingSpace(std::string_view text) {
  size_t end = 0;
  for (size_t at = SkipSpace(text, 0); at < text.size(); at = SkipSpace(text, end)) end = Decode(text, at).end;
  return text.substr(0, end);
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> Run() && {
    for (size_t tag = FindTag(); tag != npos; tag = FindTag()) {
      const char opener = source_[tag + 1];
      TakeDataAndOpener(tag);
      if (opener == '#') {
        SkipComment();
      } else if (opener == '{') {
        LexTag("{{", "}}");
      } else if (const size_t closer = FindCloserAfter("raw", at_); closer != npos) {
        LexRaw(closer);
      } else {
        LexTag("{%", "%}");
      }
    }
    Take(Token::kData, Rest().size());
    Emit(Token::kEnd, "");
    return std::move(tokens_);
  }

 private:
  std::string_view Rest() const { return source_.substr(at_); }
  char At(size_t at) const { return at < source_.size() ? source_[at] : '\0'; }
  size_t SkipSign(size_t at) const { return At(at) == '-' || At(at) == '+' ? at + 1 : at; }

  void MoveTo(size_t at) {
    line_ += std::ranges::count(source_.substr(at_, at - at_), '\n');
    at_ = at;
  }

  void Emit(Token::Kind kind, std::string_view text) {
    if (kind != Token::kData || !text.empty()) tokens_.push_back({kind, std::string(text), line_});
  }

  void Take(Token::Kind kind, size_t size) {
    Emit(kind, Rest().substr(0, size));
    MoveTo(at_ + size);
  }

  size_t FindTag() const {
    size_t at = source_.find('{', at_);
    while (at != npos && At(at + 1) != '{' && At(at + 1) != '%' && At(at + 1) != '#') at = source_.find('{', at + 1);
    return at;
  }

  // "-" strips all white space before a tag. Without "+", a block or comment strips its own indentation.
  void TakeDataAndOpener(size_t tag) {
    std::string_view data = source_.substr(at_, tag - at_);
    if (At(tag + 2) == '-') {
      data = WithoutTrailingSpace(data);
    } else if (At(tag + 2) != '+' && At(tag + 1) != '{') {
      const size_t last_line = data.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || at_ == 0 || At(at_ - 1) == '\n';
      if (starts_line && SkipSpace(data, last_line) == data.size()) data = data.substr(0, last_line);
    }
    Emit(Token::kData, data);
    MoveTo(SkipSign(tag + 2));
  }

  bool IsCloser(std::string_view closer, size_t at) const { return source_.substr(SkipSign(at)).starts_with(closer); }

  // "-" strips all white space after a tag. Without "+", `trim` strips one line end.
  void SkipCloser(bool trim) {
    const char sign = At(at_);
    const size_t end = SkipSign(at_) + 2;
    if (sign == '-') return MoveTo(SkipSpace(source_, end));
    MoveTo(trim && sign != '+' && At(end) == '\n' ? end + 1 : end);
  }

  void SkipComment() {
    const size_t closer = source_.find("#}", at_);
    if (closer == npos) FailAt(line_, "a comment is never closed");
    MoveTo(closer > at_ && SkipSign(closer - 1) == closer ? closer - 1 : closer);
    SkipCloser(/*trim=*/true);
  }

  // Returns the end of the block tag at `at` if it contains only `word`, and otherwise npos.
  size_t FindCloserAfter(std::string_view word, size_t at) const {
    at = SkipSpace(source_, at);
    if (!source_.substr(at).starts_with(word)) return npos;
    at = SkipSpace(source_, at + word.size());
    return IsCloser("%}", at) ? at : npos;
  }

  void LexRaw(size_t closer) {
    MoveTo(closer);
    SkipCloser(/*trim=*/false);
    for (size_t tag = source_.find("{%", at_); tag != npos; tag = source_.find("{%", tag + 1)) {
      closer = FindCloserAfter("endraw", SkipSign(tag + 2));
      if (closer == npos) continue;
      TakeDataAndOpener(tag);
      MoveTo(closer);
      return SkipCloser(/*trim=*/true);
    }
    FailAt(line_, "'raw' has no 'endraw'");
  }

  void LexTag(std::string_view opener, std::string_view closer) {
    const int first_line = line_;
    Emit(Token::kSymbol, opener);
    open_braces_ = 0;
    for (MoveTo(SkipSpace(source_, at_)); open_braces_ > 0 || !IsCloser(closer, at_); MoveTo(SkipSpace(source_, at_))) {
      if (Rest().empty()) FailAt(first_line, "'", opener, "' is never closed");
      LexToken();
    }
    Emit(Token::kSymbol, closer);
    SkipCloser(/*trim=*/closer == "%}");
  }

  void LexToken() {
    const char first = At(at_);
    if (first == '"' || first == '\'') return LexString();
    if (absl::ascii_isdigit(first)) return LexNumber();
    if (const size_t end = SkipName(at_); end > at_) return Take(Token::kName, end - at_);
    for (std::string_view pair : {"//", "**", "==", "!=", "<=", ">="}) {
      if (Rest().starts_with(pair)) return Take(Token::kSymbol, 2);
    }
    if (std::string_view("+-*/%~<>=.,:|()[]{}").find(first) == npos) {
      FailAt(line_, "the character '", Encode(Decode(source_, at_).code), "' is unexpected");
    }
    if (first == '{') ++open_braces_;
    if (first == '}') --open_braces_;
    Take(Token::kSymbol, 1);
  }

  size_t SkipName(size_t at) const {
    while (at < source_.size()) {
      const Character next = Decode(source_, at);
      if (next.code != '_' && !unicode::IsLetter(next.code) && !unicode::IsDigit(next.code)) break;
      at = next.end;
    }
    return at;
  }

  size_t SkipDigits(size_t at) const {
    while (absl::ascii_isdigit(At(at)) || (At(at) == '_' && absl::ascii_isdigit(At(at + 1)))) ++at;
    return at;
  }

  void LexNumber() {
    const size_t whole = SkipDigits(at_);
    size_t end = whole;
    if (At(at_ - 1) != '.') {  // `rows.0.1` is two indices.
      if (At(end) == '.' && absl::ascii_isdigit(At(end + 1))) end = SkipDigits(end + 1);
      const bool has_exponent = absl::ascii_tolower(At(end)) == 'e' && absl::ascii_isdigit(At(SkipSign(end + 1)));
      if (has_exponent) end = SkipDigits(SkipSign(end + 1));
    }
    Take(end == whole ? Token::kInteger : Token::kFloat, end - at_);
    std::erase(tokens_.back().text, '_');
  }

  void LexString() {
    std::string text;
    size_t at = at_ + 1;
    while (At(at) != At(at_)) {
      if (at + 1 >= source_.size()) FailAt(line_, "a string is never closed");
      const char next = source_[at++];
      text += next == '\\' ? ReadEscape(at) : std::string(1, next);
    }
    Emit(Token::kString, text);
    MoveTo(at + 1);
  }

  // Python's escapes. `at` is just after the backslash, and moves past the escape.
  std::string ReadEscape(size_t& at) const {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (At(at) >= '0' && At(at) <= '7') return ReadCode(at, /*base=*/8, /*min_digits=*/1, /*max_digits=*/3);
    const char letter = source_[at++];
    if (const size_t index = kLetters.find(letter); index != npos) return {kMeanings[index]};
    if (letter == 'x') return ReadCode(at, 16, 2, 2);
    if (letter == 'u') return ReadCode(at, 16, 4, 4);
    if (letter == 'U') return ReadCode(at, 16, 8, 8);
    if (letter == 'N') FailAt(line_, "the escape '\\N' is not supported");
    return letter == '\n' ? "" : std::string{'\\', letter};
  }

  std::string ReadCode(size_t& at, int base, size_t min_digits, size_t max_digits) const {
    const std::string_view digits = source_.substr(at, max_digits);
    uint32_t code = 0;
    const size_t count = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr - digits.data();
    if (count < min_digits || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      FailAt(line_, "an escape in a string names no character");
    }
    at += count;
    return Encode(static_cast<int32_t>(code));
  }

  std::string_view source_;
  size_t at_ = 0;
  int line_ = 1;
  int open_braces_ = 0;  // Inside a dict, "}}" does not close the tag.
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Lex(std::string_view source) { return Lexer(Normalize(source)).Run(); }

}  // namespace gemcut::jinja
