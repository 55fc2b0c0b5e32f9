// A set of texts, as a network of nodes. It is built from the end: each node is given the one that follows it.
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

inline constexpr NodeId kEnd = 0;      // Of the whole text, or of one round of a repeat's body.
inline constexpr NodeId kNothing = 1;  // Leads nowhere.
inline constexpr int32_t kAnyNumber = std::numeric_limits<int32_t>::max();

// A symbol is a byte, or this plus the id of a token that stands for no text.
inline constexpr int32_t kFirstToken = 256;

struct Node {
  enum Kind : uint8_t { kFinal, kSymbols, kEither, kRepeat, kStep };
  Kind kind;
  // Of a repeat whose body takes any one plain character. If it has a limit, no such character may follow it.
  bool is_plain = false;
  int32_t least = 0, most = 0;  // Symbols, or rounds.
  NodeId body = kEnd, next = kEnd;
  std::vector<NodeId> choices = {};
};

// One that JSON writes as it is. Most tokens have no others, and can be allowed in a string without being looked at.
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
  NodeId Character(CodeRange range, NodeId next);  // In UTF-8.
  NodeId Either(std::vector<NodeId> choices) { return Add({.kind = Node::kEither, .choices = std::move(choices)}); }
  NodeId Repeat(NodeId body, int32_t least, int32_t most, NodeId next, bool is_plain = false) {
    return Add({Node::kRepeat, is_plain, least, most, body, next});
  }
  NodeId Once(NodeId body, NodeId next) { return Repeat(body, 1, 1, next); }
  NodeId AnyText(NodeId next) { return Repeat(Symbols(0, 255, kEnd), 0, kAnyNumber, next, /*is_plain=*/true); }
  // An edge of a DFA whose states are Eithers. It is taken only as one of the first `most` steps, and `next` must then
  // lead to kEnd.
  NodeId Step(NodeId body, int32_t most, NodeId next) {
    return Add({.kind = Node::kStep, .most = most, .body = body, .next = next});
  }

  // Gives an Either another choice, which may lead back to it.
  void AddChoice(NodeId either, NodeId choice) { nodes_[either].choices.push_back(choice); }

  // Ends the building. False if no text is in the set.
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
};

}  // namespace gemcut::grammar
