#include "runtime/text/grammar/grammar.h"

#include <algorithm>
#include <string>

#include "runtime/platform/unicode.h"

namespace gemcut::grammar {

NodeId Grammar::Add(Node node) {
  nodes_.push_back(std::move(node));
  return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId Grammar::Text(std::string_view text, NodeId next) {
  for (size_t i = text.size(); i-- > 0;) {
    const auto byte = static_cast<uint8_t>(text[i]);
    next = Symbols(byte, byte, next);
  }
  return next;
}

NodeId Grammar::AnyOfTexts(std::vector<std::string> texts, NodeId next) {
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  return texts.empty() ? kNothing : Trie(texts, 0, next);
}

// Texts share the nodes of a common prefix, which keeps the automaton's states small.
NodeId Grammar::Trie(std::span<const std::string> sorted, size_t skipped, NodeId next) {
  const std::string_view first = sorted.front();
  const size_t shared = std::ranges::mismatch(first, sorted.back()).in1 - first.begin();
  std::vector<NodeId> choices;
  while (!sorted.empty()) {
    const auto differs = [&](const std::string& text) { return text[shared] != sorted[0][shared]; };
    const bool has_ended = sorted[0].size() == shared;
    const size_t count = has_ended ? 1 : std::ranges::find_if(sorted, differs) - sorted.begin();
    choices.push_back(has_ended ? next : Trie(sorted.first(count), shared, next));
    sorted = sorted.subspan(count);
  }
  return Text(first.substr(skipped, shared - skipped), choices.size() == 1 ? choices[0] : Either(choices));
}

// Splits the range until each byte of the UTF-8 encoding varies independently within one range.
NodeId Grammar::Character(CodeRange range, NodeId next) {
  const auto cut_after = [&](char32_t code) {
    return Either({Character({range.first, code}, next), Character({code + 1, range.last}, next)});
  };
  for (const char32_t edge : {0x7F, 0x7FF, 0xD7FF, 0xDFFF, 0xFFFF}) {
    if (range.first <= edge && edge < range.last) return cut_after(edge);
  }
  if (range.first > range.last || (range.first >= 0xD800 && range.last <= 0xDFFF)) return kNothing;
  for (const char32_t low : {0x3F, 0xFFF, 0x3FFFF}) {
    if (range.last <= 0x7F || (range.first | low) == (range.last | low)) break;
    if ((range.first & low) != 0) return cut_after(range.first | low);
    if ((range.last & low) != low) return cut_after((range.last & ~low) - 1);
  }
  std::string first, last;
  unicode::Append(range.first, first);
  unicode::Append(range.last, last);
  for (size_t i = first.size(); i-- > 0;) {
    next = Symbols(static_cast<uint8_t>(first[i]), static_cast<uint8_t>(last[i]), next);
  }
  return next;
}

bool Grammar::LeadsToLive(const Node& node) const {
  if (node.kind == Node::kEither) return std::ranges::any_of(node.choices, [&](NodeId id) { return is_live(id); });
  if (node.kind == Node::kStep) return true;
  const bool can_pass = node.kind != Node::kRepeat || node.least == 0 || is_live(node.body);
  return node.kind == Node::kFinal || (node.least <= node.most && can_pass && is_live(node.next));
}

bool Grammar::Finish(NodeId start) {
  start_ = start;
  live_.assign(nodes_.size(), false);
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (size_t id = 0; id < nodes_.size(); ++id) {
      if (!live_[id] && LeadsToLive(nodes_[id])) live_[id] = has_grown = true;
    }
  }
  return is_live(start);
}

}  // namespace gemcut::grammar
