// The syntax of values in a grammar: JSON, or Gemma 4's syntax for a call's arguments, which has bare names, no spaces,
// and a quote token around strings.
#pragma once

#include <optional>

#include "runtime/text/grammar/dfa.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::grammar {

class Notation {
 public:
  // `quote` is a body that matches Gemma 4's quote token. Without it, the notation is JSON. With kEnd, a string is
  // bare text.
  explicit Notation(Grammar& grammar, std::optional<NodeId> quote = std::nullopt);

  Grammar& grammar() const { return g_; }
  bool is_json() const { return is_json_; }
  size_t& schema_work() { return schema_work_; }  // The work spent on all added schemas.

  // The characters that every notation can write in a string that has a pattern.
  static CodeSet Alphabet() { return {{'\b', '\n'}, {'\f', '\r'}, {' ', 0xD7FF}, {0xE000, kLastCode}}; }

  // Allows at most one space, or one line end with its indent, so that a reply cannot loop on white space.
  NodeId Space(NodeId next) { return is_json_ ? g_.Repeat(space_, 0, 1, next) : next; }
  NodeId Open(std::string_view bracket, NodeId next) { return g_.Text(bracket, Space(next)); }
  NodeId Close(std::string_view bracket, NodeId next) { return Space(g_.Text(bracket, next)); }
  NodeId Comma(NodeId next) { return g_.Text(",", Space(next)); }

  // Matches a member's name and its colon.
  NodeId Name(const std::string& name, NodeId next);
  NodeId AnyName(NodeId next);
  NodeId NameFrom(NodeId string_body, NodeId next) { return g_.Once(string_body, Colon(next)); }

  NodeId String(int32_t shortest, int32_t longest, NodeId next);
  // `regex` must have no assertions.
  NodeId String(const Regex& regex, NodeId next) { return Quote(Match(regex, Quote(next))); }

  // These two return a body. The first returns kNothing if every match is too long.
  NodeId String(const Dfa& dfa, int32_t longest);
  NodeId AnyConstant(const OrderedJson& values);

 private:
  NodeId Quote(NodeId next) { return is_json_ ? g_.Text("\"", next) : g_.Once(quote_, next); }
  NodeId Colon(NodeId next) { return g_.Text(":", is_json_ ? g_.Either({next, g_.Text(" ", next)}) : next); }
  NodeId Constant(const OrderedJson& value, NodeId next);
  NodeId OneOf(const CodeSet& codes, NodeId next);
  NodeId Match(const Regex& regex, NodeId next);

  Grammar& g_;
  bool is_json_;
  NodeId quote_, space_, character_;
  size_t schema_work_ = 0;
};

}  // namespace gemcut::grammar
