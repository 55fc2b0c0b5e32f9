// Patterns, formats and lengths on one string, and the work that they take.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <random>

#include "tests/runtime/text/grammar/grammars.h"

namespace gemcut::grammar {
namespace {

class Pcre {
 public:
  explicit Pcre(const std::string& pattern) {
    int error = 0;
    size_t offset = 0;
    code_.reset(pcre2_compile(Units(pattern), pattern.size(), PCRE2_NO_AUTO_POSSESS | PCRE2_NO_START_OPTIMIZE, &error,
                              &offset, nullptr));
  }

  bool IsFoundIn(const std::string& text) const {
    const int result = pcre2_match(code_.get(), Units(text), text.size(), 0, 0, match_.get(), nullptr);
    EXPECT_GE(result, PCRE2_ERROR_NOMATCH);
    return result >= 0;
  }

 private:
  static PCRE2_SPTR Units(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.c_str()); }

  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{pcre2_match_data_create(1, nullptr),
                                                                        pcre2_match_data_free};
};

std::string RandomPattern(std::mt19937& random, int depth, bool has_assertions) {
  const auto any = [&](const Texts& texts) { return texts[random() % texts.size()]; };
  const auto inner = [&] { return RandomPattern(random, depth - 1, has_assertions); };
  std::string pattern;
  for (size_t parts = 1 + random() % 2; parts > 0; --parts) {
    if (has_assertions && random() % 4 == 0) {
      pattern += depth == 0 || random() % 4 == 0 ? any({"^", "$"}) : Cat(any({"(?=", "(?!"}), inner(), ")");
      continue;
    }
    std::string atom = depth == 0 ? Cat(any({"a", "b", "[ab]"})) : Cat("(", inner());
    if (depth > 0) atom += random() % 3 == 0 ? Cat("|", inner(), ")") : ")";
    pattern += Cat(atom, any({"", "", "?", "*", "+", "{2}", "{0,2}", "{1,3}", "{2,3}", "{2,}"}));
  }
  return pattern;
}

TEST(Pattern, RandomOnesAllowWhatPcreFindsAndLeadToNoDeadEnd) {
  constexpr size_t kLongest = 6;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the cases must repeat.
  std::vector<std::string> texts = {""};
  for (size_t i = 0; texts[i].size() < kLongest; ++i) texts.insert(texts.end(), {texts[i] + "a", texts[i] + "b"});
  int satisfiable = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const bool has_lengths = trial % 3 == 0;
    const size_t shortest = has_lengths ? random() % 3 : 0, longest = has_lengths ? 3 + random() % 4 : kLongest;
    OrderedJson schema = OrderedJson::object();
    if (has_lengths) schema = {{"minLength", shortest}, {"maxLength", longest}};
    std::vector<Pcre> oracles;
    for (int count = trial % 5 == 0 ? 2 : 1; count > 0; --count) {
      const std::string core = RandomPattern(random, 1 + trial % 4 / 2, trial % 2 == 0);
      const std::string pattern = trial % 7 == 0 ? core : Cat("^(", core, ")$");
      schema["allOf"].push_back({{"pattern", pattern}});
      oracles.emplace_back(pattern);
    }
    SCOPED_TRACE(JsonText(schema));
    const auto grammar = std::make_shared<Grammar>();
    Notation json(*grammar);
    const absl::StatusOr<NodeId> value = AddSchema(json, schema);
    if (!value.ok()) {
      EXPECT_THAT(ErrorOf(value), testing::HasSubstr("too large"));
      continue;
    }
    satisfiable += grammar->Finish(*value) ? 1 : 0;
    Automaton automaton(grammar);
    for (const std::string& text : texts) {
      const Automaton::State state = After(automaton, automaton.Start(), "\"" + text);
      const bool matches = std::ranges::all_of(oracles, [&](const Pcre& oracle) { return oracle.IsFoundIn(text); });
      ASSERT_EQ(automaton.may_end(After(automaton, state, "\"")),
                matches && shortest <= text.size() && text.size() <= longest)
          << text;
      const auto goes_on = [&](char byte) { return automaton.AfterByte(state, byte) != Automaton::kDead; };
      ASSERT_EQ(state != Automaton::kDead, std::ranges::any_of(std::string_view("abc\""), goes_on)) << text;
    }
  }
  EXPECT_GT(satisfiable, 200);
}

TEST(Pattern, AFormatBesideItHoldsToo) {
  ExpectLanguage(R"({"format": "date", "pattern": "^\\d{4}-02-\\d\\d$"})", {R"("2024-02-29")"},
                 {R"("2023-02-29")", R"("2024-03-01")"});
  ExpectLanguage(R"({"format": "uuid", "pattern": "^[^a-z]*$"})", {R"("0123ABCD-0000-4000-8000-00000000FFFF")"},
                 {R"("0123abcd-0000-4000-8000-00000000ffff")", R"("ABC")"});
  ExpectLanguage(R"({"format": "email", "pattern": "^(?!.*\\+)(?=\\w).*\\.org$", "maxLength": 14})",
                 {R"("Ada.L@mail.org")"},
                 {R"("a+b@mail.org")", R"("Ada.Lo@mail.org")", R"("a..b@m.org")", R"("a.org")"});
  ExpectLanguage(R"({"format": "uri", "pattern": "^ftp:"})", {R"("ftp://a.b/c%20d?e#f")"}, {R"("ftp://a b")"});
  ExpectLanguage(R"({"format": "duration", "pattern": "D"})", {R"("P1Y2M3DT4H")"}, {R"("PD")", R"("P1DT")"});
  ExpectLanguage(R"({"format": "ipv6", "pattern": ":"})",
                 {R"("::")", R"("::1")", R"("fe80::A:1")", R"("1:2:3:4:5:6:7::")"},
                 {R"(":1")", R"("1::2::3")", R"("1:2:3:4::5:6:7:8")"});
  ExpectLanguage(R"({"format": "hostname", "pattern": "^(?=.{1,9}$)."})", {R"("My-pc.lan")"},
                 {R"("my-pc.home")", R"("a-")"});
  EXPECT_THAT(RefusalOf(R"({"format": "ipv4", "pattern": "^x"})"), testing::HasSubstr("none of its values"));
}

TEST(Pattern, ItDefinesAFormatThatIsUnknownAndATimeThatIsLocal) {
  ExpectLanguage(R"({"format": "ticket", "pattern": "^t\\d$"})", {R"("t1")"}, {R"("t")"});
  ExpectLanguage(R"({"format": "time", "pattern": "^1\\d:00$"})", {R"("12:00")"}, {R"("12:00:00Z")"});
}

// Words of random letters, some after a space, and single bytes.
class Words {
 public:
  Words() {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the cases must repeat.
    for (int byte = 0; byte < 256; ++byte) texts_.emplace_back(1, static_cast<char>(byte));
    while (texts_.size() < 2000) {
      std::string& text = texts_.emplace_back(random() % 2 == 0 ? " " : "");
      for (size_t letters = 1 + random() % 12; letters > 0; --letters) text += static_cast<char>('a' + random() % 26);
    }
    index_ = std::make_shared<const TokenIndex>(Texts(texts_.begin(), texts_.end()));
  }

  // The automaton's, to find the mask before each of `count` words of a string.
  int64_t WorkFor(const OrderedJson& schema, int count) const {
    Automaton automaton(GrammarOf(JsonText(schema)));
    Automaton::State state = After(automaton, automaton.Start(), "\"");
    for (int word = 0; word < count; ++word) {
      index_->Allowed(automaton, state);
      state = After(automaton, state, "word ");
      EXPECT_NE(state, Automaton::kDead) << schema;
      automaton.AllowForToken();
    }
    return automaton.work();
  }

  Rules RulesOf(const OrderedJson& schema) const { return {GrammarOf(JsonText(schema)), index_}; }

 private:
  std::vector<std::string> texts_;
  std::shared_ptr<const TokenIndex> index_;
};

TEST(Pattern, AnAmbiguousCountCostsLittleMoreThanOneThatIsNot) {
  const Words words;
  const int64_t plain = words.WorkFor({{"pattern", R"(^(\S+\s){1,200}$)"}}, 20);
  for (const char* pattern : {R"(^(\S+\s*){1,200}$)", R"(^(\S*\s*){200}$)", R"(^((\S+\s*){1,50}\n?){1,50}$)"}) {
    EXPECT_LT(words.WorkFor({{"pattern", pattern}}, 20), 10 * plain) << pattern;
  }
}

TEST(Pattern, ManyConstantsCostLittleMoreThanTheTokensThatSpellThem) {
  OrderedJson few, many;
  for (int number = 0; number < 25'000; ++number) {
    many["enum"].push_back(Cat("word ", number));
    if (number < 10) few["enum"].push_back(many["enum"].back());
  }
  const Words words;
  EXPECT_EQ(words.WorkFor(many, 1), words.WorkFor(few, 1));
}

TEST(Pattern, PastTheBoundOnWorkOnlyTheReplyFails) {
  std::string pattern = "^(.*a.{40}";
  for (char letter = 'b'; letter <= 'z'; ++letter) pattern += Cat("|.*", std::string(1, letter), ".{40}");
  const Words words;
  Constraint constraint(words.RulesOf({{"pattern", pattern + ")$"}}), {});
  constraint.Accept('"');
  std::vector<float> logits(2000);
  EXPECT_THAT(ErrorOf(constraint.Mask(logits)), testing::HasSubstr("too many ways"));
}

TEST(Pattern, ForgettingStatesFreesTheirFramesAndChangesNoAnswer) {
  Automaton automaton(GrammarOf(R"({"items": {"pattern": "^(a{2}b){300}$"}})"));
  Automaton::State state = automaton.KeepOnly(After(automaton, automaton.Start(), "[\"aaba"));
  const size_t bytes = automaton.bytes();
  for (int round = 2; round < 300; ++round) state = automaton.KeepOnly(After(automaton, state, "aba"));
  EXPECT_EQ(automaton.bytes(), bytes);
  EXPECT_EQ(After(automaton, state, "aba"), Automaton::kDead);
  EXPECT_TRUE(automaton.may_end(After(automaton, state, "ab\"]")));
}

}  // namespace
}  // namespace gemcut::grammar
