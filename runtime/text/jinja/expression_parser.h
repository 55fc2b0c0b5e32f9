// Jinja's expressions, by recursive descent.
#pragma once

#include <string>
#include <vector>

#include "runtime/text/jinja/lexer.h"
#include "runtime/text/jinja/syntax.h"

namespace gemcut::jinja {

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  // Each rule binds tighter than the one before it.
  Expression Conditional();
  Expression Or();
  Expression Postfixed();

  // One `item`, or several with commas, which make a tuple.
  Expression Tuple(Expression (ExpressionParser::*item)() = &ExpressionParser::Conditional);
  // What follows a "|".
  Expression Filter(Expression subject);

 private:
  Expression And();
  Expression Not();
  Expression Comparison();
  Expression Binary(size_t level);
  Expression Filtered();
  Expression Signed();
  Expression Primary();
  Expression Number();
  Expression Name();
  Expression Collection(Expression::Kind kind, std::string_view closer);
  Expression Subscript(Expression subject);
  Expression Test(Expression subject);
  Expression WithArguments(Expression call);

  template <typename... Operands>
  Expression Node(Expression::Kind kind, std::string text = "", Operands... operands) const;

  TokenStream& tokens_;
};

}  // namespace gemcut::jinja
