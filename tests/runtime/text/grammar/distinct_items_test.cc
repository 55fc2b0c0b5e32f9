#include <cmath>
#include <random>

#include "tests/runtime/text/grammar/grammars.h"

namespace gemcut::grammar::distinct_items {
namespace {

constexpr int32_t kQuote = 0;

// A token without text, each printable byte, and some that cross the ends of items.
const std::vector<std::string>& Vocabulary() {
  static const std::vector<std::string> kTexts = [] {
    std::vector<std::string> texts = {
        "", "apple", "pp", "\",\"", "\"]", "\":", "],[", ", ", "1,1", "\"a\":1,\"a", "[1]"};
    for (char c = ' '; c <= '~'; ++c) texts.emplace_back(1, c);
    return texts;
  }();
  return kTexts;
}

Rules RulesOf(std::string_view schema, bool is_gemmas = false) {
  const auto grammar = std::make_shared<Grammar>();
  Notation notation = is_gemmas ? Notation(*grammar, grammar->Token(kQuote, kEnd)) : Notation(*grammar);
  grammar->Finish(Must(AddSchema(notation, OrderedJson::parse(schema))));
  return {grammar, std::make_shared<TokenIndex>(Texts(Vocabulary().begin(), Vocabulary().end()))};
}

std::vector<int32_t> Allowed(Constraint& constraint) {
  std::vector<float> logits(Vocabulary().size());
  if (!constraint.Mask(logits).ok()) return {};
  std::vector<int32_t> ids;
  for (int32_t id = 0; id < std::ssize(logits); ++id) {
    if (std::isfinite(logits[id])) ids.push_back(id);
  }
  return ids;
}

// As much of `text` as may be written, a byte at a time. An apostrophe stands for the quote token.
std::string Written(std::string_view schema, std::string_view text, bool is_gemmas = false) {
  Constraint constraint(RulesOf(schema, is_gemmas), {});
  for (size_t at = 0; at < text.size(); ++at) {
    const auto id =
        text[at] == '\'' ? kQuote : std::ranges::find(Vocabulary(), text.substr(at, 1)) - Vocabulary().begin();
    if (std::ranges::count(Allowed(constraint), id) == 0) return std::string(text.substr(0, at));
    constraint.Accept(static_cast<int32_t>(id));
  }
  return std::string(text);
}

TEST(DistinctItems, AnObjectNeverRepeatsAKey) {
  EXPECT_EQ(Written("{}", R"({"a": {"a": "a", "b": ["a", "a"]}, "b": 1, "a": 2})"),
            R"({"a": {"a": "a", "b": ["a", "a"]}, "b": 1, "a)");
  EXPECT_EQ(Written("{}", R"([{"a": 1}, {"a": 1, "\":": 2, "\":": 3}])"), R"([{"a": 1}, {"a": 1, "\":": 2, "\":)");
  EXPECT_EQ(Written("{}", R"({"a": 1, "\u0061": 2})"), R"({"a": 1, "\u0061)");
  EXPECT_EQ(Written("{}", "{a:'\",a:',ab:1,a:2}", /*is_gemmas=*/true), "{a:'\",a:',ab:1,a");
}

TEST(DistinctItems, ASetStopsWhereOnlyARepeatCouldFollow) {
  constexpr std::string_view kFruit = R"({"uniqueItems": true, "items": {"enum": ["apple", "apricot", "fig"]}})";
  EXPECT_EQ(Written(kFruit, R"(["fig", "apple", "apple"])"), R"(["fig", "apple", "ap)");
  EXPECT_EQ(Written(kFruit, R"(["fig", "apple", "apricot", "fig"])"), R"(["fig", "apple", "apricot")");
  EXPECT_EQ(Written(kFruit, "['fig','fig']", /*is_gemmas=*/true), "['fig','");
  EXPECT_EQ(Written(R"({"uniqueItems": true})", "[1, 10, 1.0]"), "[1, 10, 1.0");
  EXPECT_EQ(Written(R"({"uniqueItems": true})", R"([{"a":1,"b":2}, {"b":2, "a":1}])"),
            R"([{"a":1,"b":2}, {"b":2, "a":1)");
  EXPECT_EQ(Written(R"({"type": "array"})", "[1, 1]"), "[1, 1]");
}

TEST(DistinctItems, RandomRepliesNeitherRepeatNorGetStuck) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the cases must repeat.
  for (const char* items :
       {R"({"enum": ["a", "apple", "app", 1, 11]})", R"({"type": "integer", "minimum": 0, "maximum": 3})",
        R"({"pattern": "^[ap]{1,2}$"})", R"({"minimum": 0.9999, "maximum": 1})",
        R"({"uniqueItems": true, "items": {"enum": [1, 2]}})",
        R"({"properties": {"a": {"const": 1}, "apple": {"type": "boolean"}}})",
        R"({"propertyNames": {"enum": ["a", "apple"]}, "additionalProperties": {"type": "integer"}})"}) {
    const Rules rules = RulesOf(Cat(R"({"uniqueItems": true, "minItems": 3, "maxItems": 6, "items": )", items, "}"));
    for (int round = 0; round < 20; ++round) {
      Constraint constraint(rules, {});
      std::string text;
      while (!constraint.is_finished()) {
        const std::vector<int32_t> allowed = Allowed(constraint);
        ASSERT_FALSE(allowed.empty()) << text;
        const int32_t id = allowed[random() % allowed.size()];
        text += Vocabulary()[id];
        constraint.Accept(id);
      }
      const auto list = nlohmann::json::parse(text);
      EXPECT_EQ(std::set(list.begin(), list.end()).size(), list.size()) << text;
      EXPECT_EQ(std::ranges::count(list.dump(), ':'), std::ranges::count(text, ':')) << text;
    }
  }
}

}  // namespace
}  // namespace gemcut::grammar::distinct_items
