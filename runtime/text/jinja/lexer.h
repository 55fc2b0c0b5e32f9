// Splits a template into tokens, trimming white space as Jinja does with trim_blocks and lstrip_blocks.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/text/jinja/budget.h"
#include "runtime/text/jinja/error.h"

namespace gemcut::jinja {

struct Token {
  enum Kind {
    kData,  // Text outside the tags.
    kName,
    kSymbol,  // An operator, a bracket, or one of "{{", "}}", "{%" and "%}".
    kString,  // With its escapes resolved.
    kInteger,
    kFloat,
    kEnd,
  };

  Kind kind;
  std::string text;
  int line;
};

// The last token is kEnd.
std::vector<Token> Lex(std::string_view source);

// The parsers' cursor over the tokens. A "word" is a name or a symbol.
class TokenStream {
 public:
  explicit TokenStream(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const Token& Peek(size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : tokens_.back();
  }
  int line() const { return Peek().line; }

  const Token& Next() {
    const Token& token = Peek();
    ++at_;
    return token;
  }

  bool Sees(std::string_view word, size_t ahead = 0) const {
    const Token& token = Peek(ahead);
    return (token.kind == Token::kName || token.kind == Token::kSymbol) && token.text == word;
  }

  bool Accept(std::string_view word) {
    if (!Sees(word)) return false;
    ++at_;
    return true;
  }

  void Expect(std::string_view word) {
    if (!Accept(word)) Reject(Cause({"'", word, "'"}));
  }

  const std::string& ExpectName() {
    if (Peek().kind != Token::kName) Reject("a name");
    return Next().text;
  }

  [[noreturn]] void Reject(std::string_view wanted) const {
    FailAt(line(), "expected ", wanted, " but found '", Peek().text, "'");
  }

  // A guard that limits the depth of nesting.
  Descent Descend(int levels = 1) { return {depth_, kMaxSyntaxDepth, line(), levels}; }

 private:
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace gemcut::jinja
