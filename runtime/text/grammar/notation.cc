#include "runtime/text/grammar/notation.h"

#include <algorithm>

namespace gemcut::grammar {
namespace {

constexpr int32_t kMostIndent = 24;

// Matches \uXXXX, except for surrogates, which are not characters on their own.
NodeId CodeEscape(Grammar& g) {
  const auto digit = [&](NodeId next) {
    return g.Either({g.Symbols('0', '9', next), g.Symbols('a', 'f', next), g.Symbols('A', 'F', next)});
  };
  const NodeId two = digit(digit(kEnd)), three = digit(two), below_surrogates = g.Symbols('0', '7', two);
  return g.Text("\\u", g.Either({g.Symbols('0', '9', three), g.Symbols('a', 'c', three), g.Symbols('A', 'C', three),
                                 g.Symbols('e', 'f', three), g.Symbols('E', 'F', three), g.Text("d", below_surrogates),
                                 g.Text("D", below_surrogates)}));
}

}  // namespace

Notation::Notation(Grammar& grammar, std::optional<NodeId> quote)
    : g_(grammar), is_json_(!quote), quote_(quote.value_or(kNothing)) {
  const NodeId blank = g_.Either({g_.Text(" ", kEnd), g_.Text("\t", kEnd)});
  space_ = g_.Either({g_.Text(" ", kEnd), g_.Text("\n", g_.Repeat(blank, 0, kMostIndent, kEnd))});
  character_ = OneOf({{0, kLastCode}}, kEnd);
  if (is_json_) character_ = g_.Either({character_, CodeEscape(g_), g_.Text("\\/", kEnd)});
}

NodeId Notation::OneOf(const CodeSet& codes, NodeId next) {
  std::vector<NodeId> choices;
  for (const CodeRange& range : codes) {
    if (!is_json_) {
      choices.push_back(g_.Character(range, next));
      continue;
    }
    for (const CodeRange plain : {CodeRange{' ', '"' - 1}, {'"' + 1, '\\' - 1}, {'\\' + 1, kLastCode}}) {
      choices.push_back(g_.Character({std::max(range.first, plain.first), std::min(range.last, plain.last)}, next));
    }
    for (const char escaped : std::string_view("\"\\\b\f\n\r\t")) {
      if (const auto code = static_cast<char32_t>(escaped); code < range.first || code > range.last) continue;
      choices.push_back(g_.Text(JsonText(std::string(1, escaped)).substr(1, 2), next));
    }
  }
  return g_.Either(choices);
}

NodeId Notation::Match(const Regex& regex, NodeId next) {
  if (regex.kind == Regex::kCharacter) return OneOf(regex.codes, next);
  if (regex.kind == Regex::kAnyText) return g_.Repeat(character_, 0, kAnyNumber, next, /*is_plain=*/true);
  if (regex.kind == Regex::kRepeat) return g_.Repeat(Match(regex.parts[0], kEnd), regex.least, regex.most, next);
  std::vector<NodeId> choices;
  for (size_t i = regex.parts.size(); i-- > 0;) {
    choices.push_back(Match(regex.parts[i], next));
    if (regex.kind == Regex::kSequence) next = choices.back();
  }
  return regex.kind == Regex::kSequence ? next : g_.Either(choices);
}

NodeId Notation::String(int32_t shortest, int32_t longest, NodeId next) {
  return Quote(g_.Repeat(character_, shortest, longest, Quote(next), /*is_plain=*/true));
}

NodeId Notation::String(const Dfa& dfa, int32_t longest) {
  if (dfa.is_empty() || dfa.states[0].distance > longest) return kNothing;
  std::vector<NodeId> characters(dfa.code_sets.size()), states(dfa.states.size());
  std::ranges::transform(dfa.code_sets, characters.begin(), [&](const CodeSet& codes) { return OneOf(codes, kEnd); });
  for (size_t i = 0; i < states.size(); ++i) states[i] = g_.Either({dfa.states[i].distance == 0 ? kEnd : kNothing});
  for (size_t i = 0; i < states.size(); ++i) {
    for (const auto& [codes, to] : dfa.states[i].edges) {
      const int32_t left = dfa.states[to].distance;
      if (left >= longest) continue;
      g_.AddChoice(states[i], g_.Step(characters[codes], longest == kAnyNumber ? longest : longest - left, states[to]));
    }
  }
  return Quote(g_.Once(states[0], Quote(kEnd)));
}

NodeId Notation::Name(const std::string& name, NodeId next) {
  return g_.Text(is_json_ ? JsonText(name) : name, Colon(next));
}

NodeId Notation::AnyName(NodeId next) {
  if (is_json_) return String(0, kAnyNumber, Colon(next));
  return g_.Repeat(OneOf({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}, kEnd), 1, kAnyNumber, Colon(next));
}

NodeId Notation::AnyConstant(const OrderedJson& values) {
  std::vector<std::string> bare, quoted;
  std::vector<NodeId> choices;
  for (const OrderedJson& value : values) {
    if (value.is_structured()) {
      choices.push_back(Constant(value, kEnd));
    } else if (value.is_string() && !is_json_) {
      quoted.push_back(value);
    } else {
      bare.push_back(JsonText(value));
    }
  }
  choices.push_back(g_.AnyOfTexts(std::move(bare), kEnd));
  choices.push_back(Quote(g_.AnyOfTexts(std::move(quoted), Quote(kEnd))));
  return g_.Either(choices);
}

NodeId Notation::Constant(const OrderedJson& value, NodeId next) {
  if (value.is_string() && !is_json_) return Quote(g_.Text(value.get<std::string>(), Quote(next)));
  if (!value.is_structured() || value.empty()) return g_.Text(JsonText(value), next);
  next = Close(value.is_array() ? "]" : "}", next);
  for (auto item = value.end(); item != value.begin();) {
    next = Constant(*--item, next);
    if (value.is_object()) next = Name(item.key(), next);
    if (item != value.begin()) next = Comma(next);
  }
  return Open(value.is_array() ? "[" : "{", next);
}

}  // namespace gemcut::grammar
