// Follows texts through the grammar of a schema.
#pragma once

#include "runtime/text/grammar/json_schema.h"
#include "runtime/text/reply/reply_rules.h"
#include "tests/support/testing.h"

namespace gemcut::grammar {

using Texts = std::vector<std::string_view>;

inline std::shared_ptr<const Grammar> GrammarOf(std::string_view schema) {
  const auto grammar = std::make_shared<Grammar>();
  Notation json(*grammar);
  EXPECT_TRUE(grammar->Finish(Must(AddSchema(json, OrderedJson::parse(schema))))) << schema;
  return grammar;
}

inline std::string RefusalOf(std::string_view schema) { return ErrorOf(CheckSchema(OrderedJson::parse(schema))); }

inline Automaton::State After(Automaton& automaton, Automaton::State state, std::string_view text) {
  for (const char byte : text) state = automaton.AfterByte(state, byte);
  return state;
}

inline void ExpectLanguage(std::string_view schema, const Texts& inside, const Texts& outside) {
  Automaton automaton(GrammarOf(schema));
  const auto accepts = [&](std::string_view text) {
    return automaton.may_end(After(automaton, automaton.Start(), text));
  };
  for (const std::string_view text : inside) EXPECT_TRUE(accepts(text)) << schema << " refuses " << text;
  for (const std::string_view text : outside) EXPECT_FALSE(accepts(text)) << schema << " allows " << text;
}

}  // namespace gemcut::grammar
