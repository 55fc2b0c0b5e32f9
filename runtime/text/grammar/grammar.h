// A grammar for constrained decoding, as an NFA with counted repeats. It is built backwards: each node is created with
// its successor. A "body" is a subgraph that ends at kEnd, which a repeat can call.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gemcut::grammar {

using NodeId = int32_t;

inline constexpr NodeId kEnd = 0;      // Ends the whole text, or one iteration of a body.
inline constexpr NodeId kNothing = 1;  // Matches nothing.
inline constexpr int32_t kAnyNumber = std::numeric_limits<int32_t>::max();

// A symbol is a byte, or kFirstToken plus the id of a token that has no text.
inline constexpr int32_t kFirstToken = 256;

struct Node {
  enum Kind : uint8_t { kFinal, kSymbols, kEither, kRepeat, kStep };
  Kind kind;
  // Marks a repeat whose body matches any one plain character. If it is bounded, no plain character may follow it.
  bool is_plain = false;
  int32_t least = 0, most = 0;  // The range of symbols, or of iterations.
  NodeId body = kEnd, next = kEnd;
  std::vector<NodeId> choices = {};
  bool opens_distinct = false;  // Marks the bracket of an array or an object that DistinctItems is to follow.
};

// A plain character needs no escape in JSON. Most tokens are all plain, so a string can allow them in bulk.
inline bool IsPlain(char32_t code) { return code >= ' ' && code != '"' && code != '\\'; }

struct CodeRange {
  char32_t first, last;
  auto operator<=>(const CodeRange&) const = default;
};
inline constexpr char32_t kLastCode = 0x10FFFF;

class Grammar {
 public:
  NodeId Symbols(int32_t first, int32_t last, NodeId next) {
    return Add({.kind = Node::kSymbols, .least = first, .most = last, .next = next});
  }
  NodeId Token(int32_t id, NodeId next) { return Symbols(kFirstToken + id, kFirstToken + id, next); }
  NodeId Text(std::string_view text, NodeId next);
  NodeId AnyOfTexts(std::vector<std::string> texts, NodeId next);
  NodeId Character(CodeRange range, NodeId next);  // Matches its UTF-8 encoding.
  NodeId Either(std::vector<NodeId> choices) { return Add({.kind = Node::kEither, .choices = std::move(choices)}); }
  NodeId Repeat(NodeId body, int32_t least, int32_t most, NodeId next, bool is_plain = false) {
    return Add({Node::kRepeat, is_plain, least, most, body, next});
  }
  NodeId Once(NodeId body, NodeId next) { return Repeat(body, 1, 1, next); }
  NodeId AnyText(NodeId next) { return Repeat(Symbols(0, 255, kEnd), 0, kAnyNumber, next, /*is_plain=*/true); }
  // An edge of a DFA whose states are Either nodes. It can be taken only within the first `most` steps, and `next` must
  // lead to kEnd.
  NodeId Step(NodeId body, int32_t most, NodeId next) {
    return Add({.kind = Node::kStep, .most = most, .body = body, .next = next});
  }

  NodeId MarkDistinct(NodeId bracket) {
    nodes_[bracket].opens_distinct = has_distinct_ = true;
    return bracket;
  }
  bool has_distinct() const { return has_distinct_; }

  // Adds a choice to an Either node, which may form a cycle.
  void AddChoice(NodeId either, NodeId choice) { nodes_[either].choices.push_back(choice); }

  // Completes the grammar. Returns false if it matches no text.
  bool Finish(NodeId start);

  NodeId start() const { return start_; }
  std::span<const Node> nodes() const { return nodes_; }
  // Whether some text leads from the node to an end.
  bool is_live(NodeId node) const { return live_[node]; }

 private:
  NodeId Add(Node node);
  NodeId Trie(std::span<const std::string> sorted, size_t skipped, NodeId next);
  bool LeadsToLive(const Node& node) const;

  std::vector<Node> nodes_ = {{Node::kFinal}, {Node::kEither}};
  std::vector<bool> live_;
  NodeId start_ = kNothing;
  bool has_distinct_ = false;
};

}  // namespace gemcut::grammar
