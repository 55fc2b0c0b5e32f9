// Builds the DFA from Brzozowski derivatives. A term is a set of suffixes. Its derivative by a character is the
// remainders of the suffixes that start with that character.
#include "runtime/text/grammar/dfa.h"

#include <algorithm>
#include <map>
#include <set>

namespace gemcut::grammar {
namespace {

using Spend = absl::FunctionRef<void(size_t)>;

bool Contains(const CodeSet& codes, char32_t code) {
  const auto range = std::ranges::lower_bound(codes, code, {}, &CodeRange::last);
  return range != codes.end() && range->first <= code;
}

void CollectCodeSets(const Regex& regex, std::set<CodeSet>& sets) {
  if (regex.kind == Regex::kCharacter) sets.insert(regex.codes);
  for (const Regex& part : regex.parts) CollectCodeSets(part, sets);
}

// Partitions the alphabet into equivalence classes, whose characters no expression tells apart.
std::vector<CodeSet> ClassesOf(std::span<const Regex> regexes, const CodeSet& alphabet, Spend spend) {
  std::set<CodeSet> sets = {alphabet};
  for (const Regex& regex : regexes) CollectCodeSets(regex, sets);
  std::set<char32_t> cuts;
  for (const CodeSet& codes : sets) {
    for (const CodeRange& range : codes) cuts.insert({range.first, range.last + 1});
  }
  spend(cuts.size() * sets.size());
  std::map<std::vector<bool>, CodeSet> by_membership;
  for (auto cut = cuts.begin(); cut != cuts.end(); ++cut) {
    if (!Contains(alphabet, *cut)) continue;
    std::vector<bool> membership;
    membership.reserve(sets.size());
    for (const CodeSet& codes : sets) membership.push_back(Contains(codes, *cut));
    by_membership[membership].push_back({*cut, *std::next(cut) - 1});
  }
  std::vector<CodeSet> classes;
  classes.reserve(by_membership.size());
  for (auto& [membership, codes] : by_membership) classes.push_back(std::move(codes));
  return classes;
}

// Interns terms, so that equal terms have one id. A symbol is a class's index, or the class count for the end of the
// text.
class Terms {
 public:
  using Id = int32_t;
  static constexpr Id kNone = 0, kAll = 1, kEndOfText = 2;

  Terms(const std::vector<CodeSet>& classes, Spend spend) : classes_(classes), spend_(spend) {
    for (const Id id : {kNone, kAll, kEndOfText}) Intern({.kind = Term::kConstant, .done = id});
  }

  // Returns the term for `regex` after `done` of its parts or iterations, followed by `rest`.
  Id Then(const Regex& regex, int32_t done, Id rest) {
    if (regex.kind == Regex::kSequence && done == std::ssize(regex.parts)) return rest;
    if (regex.kind == Regex::kRepeat && done == regex.most) return rest;
    if (regex.kind == Regex::kRepeat && regex.most == kAnyNumber) done = std::min(done, regex.least);
    if (regex.kind == Regex::kAnyText && rest == kEndOfText) return kAll;
    return Intern({Term::kThen, &regex, done, rest});
  }

  Id And(const std::vector<Id>& parts) { return Join(Term::kAnd, parts); }

  // The derivative by the end of the text is kAll or kNone.
  Id Derivative(Id id, size_t symbol) {
    spend_(1);
    if (id == kEndOfText) return symbol == classes_.size() ? kAll : kNone;
    if (id == kNone || id == kAll) return id;
    const size_t at = id * (classes_.size() + 1) + symbol;
    if (derivatives_[at] == kUnknown) {
      const Id derivative = Derive(*terms_[id], symbol);
      derivatives_[at] = derivative;
    }
    return derivatives_[at];
  }

  // Makes start anchors fail in all later derivatives.
  void LeaveStart() {
    is_at_start_ = false;
    std::ranges::fill(derivatives_, kUnknown);
  }

 private:
  static constexpr Id kUnknown = -1;

  struct Term {
    enum Kind : uint8_t { kConstant, kThen, kOr, kAnd, kNot };
    Kind kind;
    const Regex* regex = nullptr;
    int32_t done = 0;
    Id rest = kNone;
    std::vector<Id> parts = {};
    auto operator<=>(const Term&) const = default;
  };

  Id Intern(Term new_term) {
    spend_(8 + new_term.parts.size());
    const auto [found, is_new] = numbers_.try_emplace(std::move(new_term), static_cast<Id>(terms_.size()));
    const auto& [term, id] = *found;
    if (!is_new) return id;
    spend_(classes_.size());
    terms_.push_back(&term);
    derivatives_.resize(terms_.size() * (classes_.size() + 1), kUnknown);
    shapes_.push_back(id);
    if (term.kind != Term::kThen) return id;
    const Regex& regex = *term.regex;
    const bool is_free = regex.kind == Regex::kRepeat && (regex.most == kAnyNumber || term.done >= regex.least);
    shapes_[id] = shape_numbers_.try_emplace({&regex, is_free ? -1 : term.done, shapes_[term.rest]}, id).first->second;
    return id;
  }

  // Whether `a` contains every text of `b`. Both must have the same shape.
  bool Subsumes(Id a, Id b) {
    for (; a != b; a = terms_[a]->rest, b = terms_[b]->rest) {
      spend_(1);
      const int32_t lead = terms_[a]->done - terms_[b]->done;
      if (terms_[a]->regex->most == kAnyNumber ? lead < 0 : lead > 0) return false;
    }
    return true;
  }

  Id Join(Term::Kind kind, const std::vector<Id>& given) {
    const Id neutral = kind == Term::kOr ? kNone : kAll, absorbing = kind == Term::kOr ? kAll : kNone;
    std::vector<Id> all;
    for (const Id id : given) {
      if (id == absorbing) return id;
      if (terms_[id]->kind == kind) all.insert(all.end(), terms_[id]->parts.begin(), terms_[id]->parts.end());
      if (terms_[id]->kind != kind && id != neutral) all.push_back(id);
    }
    spend_(all.size());
    std::ranges::sort(all, {}, [&](Id id) { return std::pair(shapes_[id], id); });
    all.erase(std::unique(all.begin(), all.end()), all.end());
    std::vector<Id> parts;
    for (const Id id : all) {
      const auto alike = std::ranges::equal_range(all, shapes_[id], {}, [&](Id other) { return shapes_[other]; });
      const auto subsumes = [&](Id other) { return other != id && Subsumes(other, id); };
      if (kind == Term::kAnd || std::ranges::none_of(alike, subsumes)) parts.push_back(id);
    }
    return parts.empty() ? neutral : parts.size() == 1 ? parts[0] : Intern({.kind = kind, .parts = std::move(parts)});
  }

  Id Or(const std::vector<Id>& parts) { return Join(Term::kOr, parts); }
  Id Not(Id id) { return id == kNone ? kAll : id == kAll ? kNone : Intern({.kind = Term::kNot, .rest = id}); }

  Id Derive(const Term& term, size_t symbol) {
    if (term.kind == Term::kNot) return Not(Derivative(term.rest, symbol));
    if (term.kind == Term::kThen) {
      const Id taken = Consuming(*term.regex, term.done, term.rest, symbol);
      const Id condition = MatchingEmpty(*term.regex, term.done, symbol);
      return condition == kNone ? taken : Or({taken, And({condition, Derivative(term.rest, symbol)})});
    }
    std::vector<Id> parts;
    parts.reserve(term.parts.size());
    for (const Id part : term.parts) parts.push_back(Derivative(part, symbol));
    return Join(term.kind, parts);
  }

  // Returns the condition on the text after `symbol` under which `regex` matches the empty string before `symbol`.
  Id MatchingEmpty(const Regex& regex, int32_t done, size_t symbol) {
    spend_(1);
    switch (regex.kind) {
      case Regex::kCharacter:
        return kNone;
      case Regex::kAnyText:
        return kAll;
      case Regex::kStartAnchor:
        return is_at_start_ ? kAll : kNone;
      case Regex::kEndAnchor:
        return Derivative(kEndOfText, symbol);
      case Regex::kLookahead:
        return Derivative(Then(regex.parts[0], 0, kAll), symbol);
      case Regex::kNegativeLookahead:
        return Not(Derivative(Then(regex.parts[0], 0, kAll), symbol));
      case Regex::kRepeat:
        return done >= regex.least ? kAll : MatchingEmpty(regex.parts[0], 0, symbol);
      case Regex::kSequence:
      case Regex::kEither:
        break;
    }
    std::vector<Id> parts;
    for (const Regex& part : std::span(regex.parts).subspan(done)) {
      parts.push_back(MatchingEmpty(part, 0, symbol));
      if (regex.kind == Regex::kSequence && parts.back() == kNone) break;
    }
    return regex.kind == Regex::kSequence ? And(parts) : Or(parts);
  }

  // Returns the derivative for the cases in which `regex` itself consumes `symbol`.
  Id Consuming(const Regex& regex, int32_t done, Id rest, size_t symbol) {
    spend_(1);
    if (symbol == classes_.size()) return kNone;
    if (regex.kind == Regex::kCharacter) return Contains(regex.codes, classes_[symbol][0].first) ? rest : kNone;
    if (regex.kind == Regex::kAnyText) return Then(regex, 0, rest);
    std::vector<Id> ways;
    if (regex.kind == Regex::kEither) {
      for (const Regex& part : regex.parts) ways.push_back(Consuming(part, 0, rest, symbol));
    } else if (regex.kind == Regex::kSequence || regex.kind == Regex::kRepeat) {
      // Any part may consume it if the earlier ones match the empty string. Empty iterations past the minimum add
      // nothing.
      const bool is_repeat = regex.kind == Regex::kRepeat;
      const int32_t end = is_repeat ? std::min(regex.most - 1, std::max(regex.least, done)) + 1 : regex.parts.size();
      for (Id condition = kAll; done < end && condition != kNone; ++done) {
        const Regex& part = regex.parts[is_repeat ? 0 : done];
        ways.push_back(And({condition, Consuming(part, 0, Then(regex, done + 1, rest), symbol)}));
        condition = And({condition, MatchingEmpty(part, 0, symbol)});
      }
    }
    return Or(ways);
  }

  const std::vector<CodeSet>& classes_;
  Spend spend_;
  bool is_at_start_ = true;
  std::map<Term, Id> numbers_;
  std::vector<const Term*> terms_;
  std::vector<Id> derivatives_;  // Indexed by term and symbol.
  // Terms of one shape differ only in iteration counts in which one can subsume the other, as in Automaton::ShapeOf.
  std::vector<Id> shapes_;
  std::map<std::tuple<const Regex*, int32_t, Id>, Id> shape_numbers_;
};

// Runs a breadth-first search backwards from the accepting states.
void MeasureDistances(std::vector<Dfa::State>& states) {
  std::vector<std::vector<size_t>> sources(states.size());
  std::vector<size_t> reached;
  for (size_t state = 0; state < states.size(); ++state) {
    if (states[state].distance == 0) reached.push_back(state);
    for (const Dfa::Edge& edge : states[state].edges) sources[edge.to].push_back(state);
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const size_t source : sources[reached[next]]) {
      if (states[source].distance != kAnyNumber) continue;
      states[source].distance = states[reached[next]].distance + 1;
      reached.push_back(source);
    }
  }
}

}  // namespace

Dfa DfaOf(std::span<const Regex> regexes, const CodeSet& alphabet, Spend spend) {
  const std::vector<CodeSet> classes = ClassesOf(regexes, alphabet, spend);
  Terms terms(classes, spend);
  std::vector<Terms::Id> roots;
  for (const Regex& regex : regexes) roots.push_back(terms.Then(regex, 0, Terms::kEndOfText));
  std::vector<Terms::Id> term_of_state = {terms.And(roots)};
  std::map<Terms::Id, int32_t> state_of_term;  // Omits the start state, which no edge returns to.
  std::map<std::vector<size_t>, int32_t> code_set_of_symbols;
  Dfa dfa;
  while (dfa.states.size() < term_of_state.size()) {
    const Terms::Id term = term_of_state[dfa.states.size()];
    Dfa::State& state = dfa.states.emplace_back();
    if (terms.Derivative(term, classes.size()) == Terms::kAll) state.distance = 0;
    std::map<Terms::Id, std::vector<size_t>> symbols_to;
    for (size_t symbol = 0; symbol < classes.size(); ++symbol) {
      if (const Terms::Id next = terms.Derivative(term, symbol); next != Terms::kNone)
        symbols_to[next].push_back(symbol);
    }
    for (const auto& [next, symbols] : symbols_to) {
      const auto [to, is_new_state] = state_of_term.try_emplace(next, term_of_state.size());
      if (is_new_state) term_of_state.push_back(next);
      const auto [codes, is_new_set] = code_set_of_symbols.try_emplace(symbols, dfa.code_sets.size());
      if (is_new_set) {
        CodeSet all;
        for (const size_t symbol : symbols) all.insert(all.end(), classes[symbol].begin(), classes[symbol].end());
        spend(32 * all.size());  // Pays for the grammar nodes that this set will need.
        dfa.code_sets.push_back(InOrder(std::move(all)));
      }
      state.edges.push_back({codes->second, to->second});
    }
    if (dfa.states.size() == 1) terms.LeaveStart();
  }
  MeasureDistances(dfa.states);
  return dfa;
}

}  // namespace gemcut::grammar
