#include "runtime/text/jinja/expression_parser.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "absl/strings/numbers.h"

namespace gemcut::jinja {
namespace {

using enum Expression::Kind;

// Ordered by rising precedence. All are left-associative, even "**".
constexpr std::string_view kBinaryLevels[][4] = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};

bool SeesAny(const TokenStream& tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return tokens.Sees(word); });
}

// A long chain of operators is parsed by a loop, but is evaluated and destroyed by recursion.
void Attach(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxExpressionHeight) {
    FailAt(parent.line, "an expression chains more than the limit of ", std::to_string(kMaxExpressionHeight), " terms");
  }
  parent.operands.push_back(std::move(operand));
}

}  // namespace

template <typename... Operands>
Expression ExpressionParser::Node(Expression::Kind kind, std::string text, Operands... operands) const {
  Expression node{.kind = kind, .line = tokens_.line(), .text = std::move(text)};
  (Attach(node, std::move(operands)), ...);
  return node;
}

Expression ExpressionParser::Tuple(Expression (ExpressionParser::*item)()) {
  Expression first = (this->*item)();
  if (!tokens_.Sees(",")) return first;
  Expression tuple = Node(kTuple, "", std::move(first));
  while (tokens_.Accept(",") && !SeesAny(tokens_, {")", "}}", "%}", "in", "="})) Attach(tuple, (this->*item)());
  return tuple;
}

Expression ExpressionParser::Conditional() {
  const Descent descent = tokens_.Descend();
  Expression result = Or();
  while (tokens_.Accept("if")) {
    result = Node(kConditional, "", std::move(result), Or());
    if (tokens_.Accept("else")) Attach(result, Conditional());
  }
  return result;
}

Expression ExpressionParser::Or() {
  Expression result = And();
  while (tokens_.Accept("or")) result = Node(kOr, "", std::move(result), And());
  return result;
}

Expression ExpressionParser::And() {
  Expression result = Not();
  while (tokens_.Accept("and")) result = Node(kAnd, "", std::move(result), Not());
  return result;
}

Expression ExpressionParser::Not() {
  if (!tokens_.Accept("not")) return Comparison();
  const Descent descent = tokens_.Descend();
  return Node(kNot, "", Not());
}

Expression ExpressionParser::Comparison() {
  const auto sees_link = [&] {
    return SeesAny(tokens_, {"==", "!=", "<", ">", "<=", ">=", "in"}) || (tokens_.Sees("not") && tokens_.Sees("in", 1));
  };
  Expression first = Binary(0);
  if (!sees_link()) return first;
  Expression chain = Node(kComparison, "", std::move(first));
  while (sees_link()) {
    Expression link = Node(kLabelled, tokens_.Accept("not") ? "not " : "");
    link.text += tokens_.Next().text;
    Attach(link, Binary(0));
    Attach(chain, std::move(link));
  }
  return chain;
}

Expression ExpressionParser::Binary(size_t level) {
  if (level == std::size(kBinaryLevels)) return Filtered();
  Expression result = Binary(level + 1);
  while (std::ranges::any_of(kBinaryLevels[level], [&](std::string_view symbol) { return tokens_.Sees(symbol); })) {
    result = Node(kBinary, tokens_.Peek().text, std::move(result));
    tokens_.Next();
    Attach(result, Binary(level + 1));
  }
  return result;
}

Expression ExpressionParser::Filtered() {
  Expression result = Signed();
  while (SeesAny(tokens_, {"|", "is"})) {
    result = tokens_.Next().text == "|" ? Filter(std::move(result)) : Test(std::move(result));
  }
  return result;
}

Expression ExpressionParser::Signed() {
  if (!SeesAny(tokens_, {"-", "+"})) return Postfixed();
  const Descent descent = tokens_.Descend();
  return tokens_.Next().text == "-" ? Node(kNegate, "", Signed()) : Signed();
}

Expression ExpressionParser::Postfixed() {
  Expression result = Primary();
  while (SeesAny(tokens_, {"(", "[", "."})) {
    if (tokens_.Sees("(")) {
      result = WithArguments(Node(kCall, "", std::move(result)));
    } else if (tokens_.Next().text == "[") {
      result = Subscript(std::move(result));
    } else if (tokens_.Peek().kind == Token::kInteger) {
      result = Node(kItem, "", std::move(result), Number());
    } else {
      result = Node(kAttribute, tokens_.ExpectName(), std::move(result));
    }
  }
  return result;
}

Expression ExpressionParser::Primary() {
  const Token::Kind kind = tokens_.Peek().kind;
  if (kind == Token::kName) return Name();
  if (kind == Token::kInteger || kind == Token::kFloat) return Number();
  if (kind == Token::kString) {
    Expression string = Node(kString);
    while (tokens_.Peek().kind == Token::kString) string.text += tokens_.Next().text;
    return string;
  }
  if (tokens_.Accept("[")) return Collection(kList, "]");
  if (tokens_.Accept("{")) return Collection(kDict, "}");
  if (!tokens_.Accept("(")) tokens_.Reject("an expression");
  Expression inner = tokens_.Sees(")") ? Node(kTuple) : Tuple();
  tokens_.Expect(")");
  return inner;
}

Expression ExpressionParser::Number() {
  Expression number = Node(tokens_.Peek().kind == Token::kInteger ? kInteger : kFloat);
  const std::string& digits = tokens_.Next().text;
  if (number.kind == kInteger ? !absl::SimpleAtoi(digits, &number.integer)
                              : !absl::SimpleAtod(digits, &number.number)) {
    FailAt(number.line, "the number ", digits, " does not fit in 64 bits");
  }
  return number;
}

Expression ExpressionParser::Name() {
  Expression name = Node(kName, tokens_.Peek().text);
  if (SeesAny(tokens_, {"none", "None"})) name.kind = kNone;
  if (SeesAny(tokens_, {"true", "True", "false", "False"})) name.kind = kBool;
  name.integer = SeesAny(tokens_, {"true", "True"});
  tokens_.Next();
  return name;
}

Expression ExpressionParser::Collection(Expression::Kind kind, std::string_view closer) {
  Expression collection = Node(kind);
  while (!tokens_.Sees(closer)) {
    Attach(collection, Conditional());
    if (kind == kDict) {
      tokens_.Expect(":");
      Attach(collection, Conditional());
    }
    if (!tokens_.Accept(",")) break;
  }
  tokens_.Expect(closer);
  return collection;
}

Expression ExpressionParser::Subscript(Expression subject) {
  const auto bound = [&] { return SeesAny(tokens_, {":", "]"}) ? Node(kNone) : Conditional(); };
  Expression result = Node(kItem, "", std::move(subject), tokens_.Sees(":") ? Node(kNone) : Conditional());
  if (tokens_.Accept(":")) {
    result.kind = kSlice;
    Attach(result, bound());
    Attach(result, tokens_.Accept(":") ? bound() : Node(kNone));
  }
  tokens_.Expect("]");
  return result;
}

Expression ExpressionParser::Filter(Expression subject) {
  Expression filter = Node(kFilter, tokens_.ExpectName(), std::move(subject));
  if (tokens_.Sees("(")) return WithArguments(std::move(filter));
  return filter;
}

Expression ExpressionParser::Test(Expression subject) {
  const bool is_negated = tokens_.Accept("not");
  Expression test = Node(kTest, tokens_.ExpectName(), std::move(subject));
  // One argument needs no brackets, as in `n is divisibleby 3`.
  const bool sees_operand = tokens_.Peek().kind != Token::kSymbol || SeesAny(tokens_, {"[", "{"});
  if (tokens_.Sees("(")) {
    test = WithArguments(std::move(test));
  } else if (sees_operand && !SeesAny(tokens_, {"if", "else", "or", "and"})) {
    Attach(test, Postfixed());
  }
  if (is_negated) return Node(kNot, "", std::move(test));
  return test;
}

Expression ExpressionParser::WithArguments(Expression call) {
  tokens_.Expect("(");
  while (!tokens_.Sees(")")) {
    if (SeesAny(tokens_, {"*", "**"})) FailAt(tokens_.line(), "unpacking arguments with '*' is not supported");
    if (tokens_.Sees("=", 1)) {
      std::string keyword = tokens_.ExpectName();
      tokens_.Next();
      Attach(call, Node(kLabelled, std::move(keyword), Conditional()));
    } else {
      Attach(call, Conditional());
    }
    if (!tokens_.Accept(",")) break;
  }
  tokens_.Expect(")");
  return call;
}

}  // namespace gemcut::jinja
