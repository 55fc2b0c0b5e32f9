// Splits a template into tokens, trimming white space as Jinja does with trim_blocks and lstrip_blocks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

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

}  // namespace gemcut::jinja
