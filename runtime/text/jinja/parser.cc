#include "runtime/text/jinja/parser.h"

#include <initializer_list>
#include <utility>

#include "runtime/text/jinja/expression_parser.h"
#include "runtime/text/jinja/lexer.h"

namespace gemcut::jinja {
namespace {

void CheckTarget(const Expression& target) {
  if (target.kind == Expression::kTuple) {
    for (const Expression& part : target.operands) CheckTarget(part);
  } else if ((target.kind == Expression::kAttribute ? target.operands[0] : target).kind != Expression::kName) {
    FailAt(target.line, "only a name or an attribute of a namespace can be assigned");
  }
}

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(Lex(source)) {}

  Template Run() {
    Template parsed;
    while (tokens_.Peek().kind != Token::kEnd) parsed.body.push_back(ParseStatement());
    return parsed;
  }

 private:
  Statement ParseStatement() {
    const int line = tokens_.line();
    if (tokens_.Peek().kind == Token::kData) {
      return {line, Print{{.kind = Expression::kString, .line = line, .text = tokens_.Next().text}}};
    }
    const bool prints = tokens_.Next().text == "{{";
    Statement statement = prints ? Statement{line, Print{expressions_.Tuple()}} : ParseTag(line);
    tokens_.Expect(prints ? "}}" : "%}");
    return statement;
  }

  Statement ParseTag(int line) {
    const std::string& tag = tokens_.ExpectName();
    if (tag == "if") return {line, ParseIf()};
    if (tag == "for") return {line, ParseFor()};
    if (tag == "set") return {line, ParseSet()};
    if (tag == "macro") return {line, ParseMacro()};
    if (tag == "filter") return {line, Print{ParseCapture(expressions_.Filter(Capture()), "endfilter")}};
    // This tag marks the assistant's text for training, and prints its body unchanged.
    if (tag == "generation") return {line, Print{ParseCapture(Capture(), "endgeneration")}};
    if (tag == "break" || tag == "continue") {
      if (!in_loop_) FailAt(line, "'", tag, "' is not directly inside a loop");
      return {line, tag == "break" ? Flow::kBreak : Flow::kContinue};
    }
    if (tag.starts_with("end") || tag == "else" || tag == "elif") FailAt(line, "'", tag, "' is unexpected here");
    FailAt(line, "the tag '", tag, "' is not supported");
  }

  // Parses a body up to the next tag named in `enders`, of which the first closes the block.
  Body ParseBody(std::initializer_list<std::string_view> enders, bool in_loop) {
    const int line = tokens_.line();
    const Descent descent = tokens_.Descend();
    const bool was_in_loop = std::exchange(in_loop_, in_loop);
    tokens_.Accept(":");
    tokens_.Expect("%}");
    Body body;
    while (tokens_.Peek().kind != Token::kEnd) {
      for (std::string_view ender : enders) {
        if (!tokens_.Sees(ender, 1) || !tokens_.Accept("{%")) continue;
        in_loop_ = was_in_loop;
        return body;
      }
      body.push_back(ParseStatement());
    }
    FailAt(line, "this block has no '", *enders.begin(), "'");
  }

  Body ParseLastBody(std::string_view ender, bool in_loop) {
    Body body = ParseBody({ender}, in_loop);
    tokens_.Expect(ender);
    return body;
  }

  If ParseIf() {
    If choice;
    do {
      choice.branches.push_back({expressions_.Tuple(), ParseBody({"endif", "elif", "else"}, in_loop_)});
    } while (tokens_.Accept("elif"));
    if (tokens_.Next().text == "else") {
      Expression always{.kind = Expression::kBool, .line = tokens_.line(), .integer = 1};
      choice.branches.push_back({std::move(always), ParseLastBody("endif", in_loop_)});
    }
    return choice;
  }

  Expression ParseTarget() {
    Expression target = expressions_.Tuple(&ExpressionParser::Postfixed);
    CheckTarget(target);
    return target;
  }

  For ParseFor() {
    Expression target = ParseTarget();
    tokens_.Expect("in");
    For loop{.target = std::move(target), .items = expressions_.Tuple(&ExpressionParser::Or)};
    if (tokens_.Accept("if")) loop.condition = expressions_.Conditional();
    if (tokens_.Sees("recursive")) FailAt(tokens_.line(), "a 'recursive' loop is not supported");
    loop.body = ParseBody({"endfor", "else"}, /*in_loop=*/true);
    if (tokens_.Next().text == "else") loop.if_empty = ParseLastBody("endfor", in_loop_);
    return loop;
  }

  Set ParseSet() {
    Expression target = ParseTarget();
    return {std::move(target), tokens_.Accept("=") ? expressions_.Tuple() : ParseCapture(Capture(), "endset")};
  }

  Expression Capture() const { return {.kind = Expression::kCapture, .line = tokens_.line()}; }

  // Parses a capture's remaining filters, and then its body, which is the input of the first filter.
  Expression ParseCapture(Expression filtered, std::string_view ender) {
    while (tokens_.Accept("|")) filtered = expressions_.Filter(std::move(filtered));
    const Descent descent = tokens_.Descend(filtered.height);
    Expression* capture = &filtered;
    while (capture->kind != Expression::kCapture) capture = &capture->operands.front();
    capture->body = ParseLastBody(ender, /*in_loop=*/false);
    return filtered;
  }

  Macro ParseMacro() {
    Macro macro{.name = tokens_.ExpectName()};
    tokens_.Expect("(");
    while (!tokens_.Sees(")")) {
      macro.parameters.push_back({.name = tokens_.ExpectName()});
      if (tokens_.Accept("=")) macro.parameters.back().fallback = expressions_.Conditional();
      if (!tokens_.Accept(",")) break;
    }
    tokens_.Expect(")");
    macro.body = ParseLastBody("endmacro", /*in_loop=*/false);
    return macro;
  }

  TokenStream tokens_;
  ExpressionParser expressions_{tokens_};
  bool in_loop_ = false;
};

}  // namespace

Template Parse(std::string_view source) { return Parser(source).Run(); }

}  // namespace gemcut::jinja
