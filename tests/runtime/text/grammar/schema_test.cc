#include <array>
#include <random>

#include "tests/runtime/text/grammar/grammars.h"

namespace gemcut::grammar {
namespace {

using testing::HasSubstr;

TEST(Schema, AnyValueIsJsonAndNothingElse) {
  ExpectLanguage(
      "{}", {"null", "-0.5e+3", R"("é\n\u00e9")", R"({"a": [1, {"b": {}}], "c":false})", "[\n  1,\n  2\n]"},
      {"", "01", "1.", "[1,]", "{a: 1}", "\"\n\"", R"("\x")", R"("\ud800")", "\"\xC3\"", "\"\xED\xA0\x80\"", "1 2"});
}

TEST(Schema, MembersComeInOrderAndTheRequiredOnesAlways) {
  ExpectLanguage(
      R"({"properties": {"a": {"type": "integer"}, "b": {"const": "x"}, "c": {"type": "null"}}, "required": ["b"]})",
      {R"({"b": "x"})", R"({"a":1,"b":"x","c":null})"},
      {"{}", R"({"a": 1})", R"({"b": "y"})", R"({"a": 1.5, "b": "x"})", R"({"b": "x", "b": "x"})", R"({"b": "x",})"});
}

TEST(Schema, LengthsCountItemsAndCharacters) {
  ExpectLanguage(
      R"({"type": "array", "minItems": 2, "maxItems": 3, "prefixItems": [{"type": "null"}], "items": {"enum": [1]}})",
      {"[null,1]", "[null, 1, 1]"}, {"[null]", "[1,1]", "[null,1,1,1]"});
  ExpectLanguage(R"({"type": "string", "minLength": 2, "maxLength": 3})", {"\"ab\"", "\"é😀\\n\""},
                 {"\"é\"", "\"abcd\""});
}

TEST(Schema, EveryIntegerIsInsideItsBoundsOrNot) {
  for (const auto& [least, most] : {std::pair(-120, 37), {0, 0}, {9, 1001}, {-300, -19}}) {
    Automaton automaton(
        GrammarOf(Cat(R"({"type": "integer", "minimum": )", least, R"(, "exclusiveMaximum": )", most + 1, "}")));
    for (int value = -1100; value <= 1100; ++value) {
      ASSERT_EQ(automaton.may_end(After(automaton, automaton.Start(), Cat(value))), least <= value && value <= most)
          << value;
    }
  }
  ExpectLanguage(R"({"type": "number", "exclusiveMinimum": 0, "maximum": 1.25})", {"0.001", "1", "1.25", "1.2499"},
                 {"0", "0.0", "-0.1", "1.251", "2", "1e3"});
}

TEST(Schema, ANumberIsAMultipleOrNot) {
  for (const int step : {1, 3, 7, 60, 1000}) {
    Automaton automaton(GrammarOf(Cat(R"({"type": "integer", "minimum": -130, "multipleOf": )", step, "}")));
    for (int value = -200; value <= 3000; ++value)
      EXPECT_EQ(automaton.may_end(After(automaton, automaton.Start(), Cat(value))), value >= -130 && value % step == 0);
  }
  ExpectLanguage(R"({"multipleOf": 0.25, "exclusiveMaximum": 3})", {"0", "-1.75", "2.5", "2.50"}, {"3", "0.2", "2.55"});
  ExpectLanguage(R"({"multipleOf": 0.01})", {"19.99", "0.1", "7"}, {"0.001"});
  ExpectLanguage(R"({"type": "integer", "multipleOf": 1.5})", {"3", "-6"}, {"1.5", "2"});
}

TEST(Schema, AMapsKeysAndSizeHold) {
  ExpectLanguage(R"({"propertyNames": {"enum": ["a", "b"]}, "minProperties": 1, "additionalProperties": {"const": 1}})",
                 {R"({"b": 1, "a": 1})"}, {"{}", R"({"c": 1})", R"({"a": 2})"});
  ExpectLanguage(
      R"({"patternProperties": {"^x": {"const": 1}}, "propertyNames": {"maxLength": 2}, "maxProperties": 1})",
      {"{}", R"({"xy": 1})"}, {R"({"y": 1})", R"({"xyz": 1})", R"({"x": 2})", R"({"x": 1, "xy": 1})"});
}

TEST(Schema, PatternsAndFormatsHold) {
  ExpectLanguage(R"({"type": "string", "pattern": "^[A-C]{2}-(\\d+|x\"y)$"})", {R"("AC-12")", R"("BB-x\"y")"},
                 {R"("AD-1")", R"("AC-")", R"("AC-1 ")"});
  ExpectLanguage(R"({"type": "string", "format": "date"})", {R"("2024-02-29")", R"("1999-12-31")"},
                 {R"("2023-02-29")", R"("1900-02-29")", R"("2024-04-31")"});
}

TEST(Schema, AReferenceMayLeadBackToItself) {
  ExpectLanguage(R"({"$ref": "#/$defs/tree", "$defs": {"tree": {"anyOf": [{"type": "null"},
                     {"type": "array", "items": {"$ref": "#/$defs/tree"}}]}}})",
                 {"null", "[[null, []], null]"}, {"[1]", "[[]"});
}

TEST(Schema, WhatCannotBeEnforcedIsRefusedByName) {
  const auto error = RefusalOf;
  EXPECT_THAT(error(R"({"properties": {"a": {"type": "array", "contains": {}}}})"), HasSubstr("contains"));
  EXPECT_THAT(error(R"({"type": "integer", "multipleOf": 1000003})"), HasSubstr("multipleOf"));
  EXPECT_THAT(error(R"({"multipleOf": 0})"), HasSubstr("multipleOf"));
  EXPECT_THAT(error(R"({"required": ["a"], "propertyNames": {"enum": ["b"]}})"), HasSubstr("propertyNames"));
  EXPECT_THAT(error(R"({"not": {"const": 1}})"), HasSubstr("\"not\""));
  EXPECT_THAT(error(R"x({"type": "string", "pattern": "(?<=a)"})x"), HasSubstr("lookbehind"));
  EXPECT_THAT(error(R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})"), HasSubstr("oneOf"));
  EXPECT_THAT(error(R"({"$ref": "other.json"})"), HasSubstr("$ref"));
  EXPECT_THAT(error(R"({"$ref": "#"})"), HasSubstr("$ref"));
  EXPECT_THAT(error(R"({"minItems": "two"})"), HasSubstr("minItems"));
  EXPECT_THAT(error(R"({"type": "integer", "minimum": 3, "maximum": 2})"), HasSubstr("no value can satisfy"));
  EXPECT_EQ(error(R"({"title": "t", "x-note": 1, "type": "array", "uniqueItems": false})"), "OK");
}

TEST(Schema, ARefusalHasThePathToItsKeyword) {
  const std::pair<std::string_view, std::string_view> refused[] = {
      {R"({"properties": {"a": {}, "b/c": {"items": {"contains": {}}}}})", "#/properties/b~1c/items/contains"},
      {R"({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"anyOf": [{}, {"not": {"const": 1}}]}}})",
       "#/$defs/a/anyOf/1/not"},
      {R"({"allOf": [{"pattern": "a"}, {"pattern": "\\b"}]})", "#/allOf/1/pattern"},
      {R"({"properties": {"a": {"minimum": 1}}, "allOf": [{"properties": {"a": {"minimum": 2}}}]})",
       "#/allOf/0/properties/a/minimum"},
      {R"({"name": "n", "schema": {"prefixItems": [{"format": "regex"}]}})", "#/schema/prefixItems/0/format"},
      {R"({"additionalProperties": {"$ref": "#/none"}})", "#/additionalProperties/$ref"},
      {R"({"properties": {"a": "string"}})", "#/properties/a"},
      {R"({"items": {"pattern": "^(?=[ab]*a[ab]{30}$)."}})", "#/items/pattern"}};
  for (const auto& [schema, path] : refused) EXPECT_THAT(RefusalOf(schema), HasSubstr(Cat("at \"", path, "\"; ")));
}

TEST(Schema, AWrappedOneIsEnforced) {
  const std::string schema = R"({"$ref": "#/$defs/a", "$defs": {"a": {"const": 1}}})";
  const std::string named = Cat(R"({"name": "n", "strict": true, "schema": )", schema, "}");
  const std::string typed = Cat(R"({"type": "json_schema", "json_schema": )", named, "}");
  for (const std::string& wrapped : {named, typed, Cat(R"({"response_format": )", typed, "}"),
                                     Cat(R"({"type": "function", "function": {"parameters": )", schema, "}}")}) {
    ExpectLanguage(wrapped, {"1"}, {"2", "{}"});
  }
  ExpectLanguage(R"({"type": "json_object"})", {"{}"}, {"1"});
}

TEST(Schema, OneThatWouldConstrainNothingIsRefused) {
  for (const std::string_view schema :
       {R"({"city": {"type": "string"}})", R"({"title": {"type": "string"}})", R"({"city": "Paris"})",
        R"({"name": "n", "strict": true})", R"({"schema": {"type": "string"}, "name": {"type": "string"}})",
        R"({"type": "object", "city": {"type": "string"}})", R"({"items": {"type": "array"}, "sum": {"minimum": 0}})",
        R"({"properties": {"home": {"city": "string"}}})", R"({"name": "n", "schema": {"city": {"enum": [1]}}})"}) {
    EXPECT_THAT(RefusalOf(schema), HasSubstr("would constrain nothing")) << schema;
  }
  for (const std::string_view schema : {"{}", "true", R"({"description": "Any value", "x-ui": 1})",
                                        R"({"properties": {"schema": {"label": "any"}}})"}) {
    EXPECT_EQ(RefusalOf(schema), "OK") << schema;
  }
}

TEST(Schema, AMisspeltKeywordIsRefusedWithItsPathAndTheRightOne) {
  const std::array<std::string_view, 3> refused[] = {
      {R"({"type": "object", "propertes": {"a": {}}})", "propertes", "properties"},
      {R"({"type": "object", "Properties": {"a": {}}})", "Properties", "properties"},
      {R"({"type": "object", "fields": [{"name": "a"}]})", "fields", "properties"},
      {R"({"type": "array", "item": {"type": "null"}})", "item", "items"},
      {R"({"type": "array", "unique_items": true})", "unique_items", "uniqueItems"},
      {R"({"type": "string", "Enum": ["a"]})", "Enum", "enum"},
      {R"({"items": {"type": "string", "max_length": 3}})", "items/max_length", "maxLength"},
      {R"({"type": "string", "minLenght": 3})", "minLenght", "minLength"},
      {R"({"type": "number", "exclusive_maximum": 3})", "exclusive_maximum", "exclusiveMaximum"},
      {R"({"properties": {"a": {"ref": "#"}}, "required": []})", "properties/a/ref", "$ref"},
      {R"({"properties": {"a": {}}, "require": ["a"]})", "require", "required"}};
  for (const auto& [schema, path, keyword] : refused) {
    EXPECT_THAT(RefusalOf(schema), HasSubstr(Cat("at \"#/", path, "\"; write the keyword as \"", keyword, "\"")));
  }
  EXPECT_EQ(RefusalOf(R"({"type": "object", "id": "a", "ref": "A", "title": "A", "nullable": true, "example": {},
      "examples": [], "discriminator": {"propertyName": "a"}, "xml": {"name": "a"}, "externalDocs": {"url": "a"},
      "propertyOrdering": ["item"], "x-enum": [1], "markdownDescription": "A", "options": {"hidden": true}, "note": "a",
      "definitions": {}, "$defs": {}, "properties": {"item": {"type": "string", "enumNames": ["A"], "ge": 1,
      "contentEncoding": "base64", "contentMediaType": "a/b", "errorMessage": {}, "writeOnly": true}}})"),
            "OK");
}

TEST(Schema, ZodsOptionalValueIsItsOtherAlternative) {
  ExpectLanguage(R"({"anyOf": [{"not": {}}, {"type": "null"}]})", {"null"}, {"1", "{}", ""});
  ExpectLanguage(R"({"properties": {"a": {"not": {}}, "b": {"const": 1}}})", {R"({"b": 1})"}, {R"({"a": 1})"});
  EXPECT_THAT(RefusalOf(R"({"not": {}})"), HasSubstr("no value can satisfy"));
}

TEST(Schema, PydanticsFormatsHold) {
  for (const char* format : {"path", "file-path", "directory-path", "password", "binary"}) {
    ExpectLanguage(Cat(R"({"maxLength": 4, "format": ")", format, "\"}"), {R"("a/ b")"}, {R"("abcde")", "1"});
  }
  ExpectLanguage(R"({"format": "uuid4"})", {R"("f47ac10b-58cc-4372-a567-0e02b2c3d479")"},
                 {R"("f47ac10b-58cc-1372-a567-0e02b2c3d479")", R"("f47ac10b-58cc-4372-c567-0e02b2c3d479")"});
  ExpectLanguage(R"({"format": "ipvanyaddress"})", {R"("10.0.0.1")", R"("1:2:3:4:5:6:7:f")"}, {R"("10.0.0.256")"});
  ExpectLanguage(R"({"format": "url"})", {R"("https://a.example/b")"}, {R"("a b")"});
}

TEST(Schema, LooseParametersLoseOnlyTheKeywordsThatCannotBeEnforced) {
  for (const std::string_view keyword :
       {R"("contains": {})", R"("format": "regex")", R"("pattern": "\\bx")", R"("minItems": "two")", R"("$ref": 1)",
        R"("$ref": "#/none")", R"("oneOf": [{}, {}])", R"("allOf": [{"minimum": 1}, {"minimum": 2}])",
        R"("pattern": "^(?=[ab]*a[ab]{30}$).")"}) {
    const auto grammar = std::make_shared<Grammar>();
    Notation json(*grammar);
    const OrderedJson parameters = OrderedJson::parse(
        Cat(R"({"required": ["a", "b"], "properties": {"b": {"const": 7}, "a": {"type": "string", )", keyword, "}}}"));
    ASSERT_TRUE(grammar->Finish(Must(AddLooseParameters(json, parameters)))) << keyword;
    Automaton automaton(grammar);
    const auto accepts = [&](const char* text) { return automaton.may_end(After(automaton, automaton.Start(), text)); };
    EXPECT_TRUE(accepts(R"({"b": 7, "a": "y"})")) << keyword;
    for (const char* wrong : {"{}", R"({"b": 7})", R"({"b": 8, "a": "y"})", R"({"b": 7, "a": 2})"}) {
      EXPECT_FALSE(accepts(wrong)) << keyword << " allows " << wrong;
    }
  }
}

TEST(Schema, ConstantsMayBeginAlike) {
  ExpectLanguage(R"({"enum": [1, 12, 1, "a", "ab", "", [1], null]})",
                 {"1", "12", "\"a\"", "\"ab\"", "\"\"", "[1]", "null"}, {"", "2", "\"b\"", "\"a"});
}

TEST(Schema, BadJsonHasItsLineAndColumn) {
  EXPECT_THAT(ErrorOf(ParseJsonText("{\r\n  \"é\": 1,\n  \"é\" ? 2}", "it")), HasSubstr("at line 3, column 7; "));
  EXPECT_THAT(ErrorOf(ParseJsonText("[1,", "it")), HasSubstr("at line 1, column 4; "));
}

// The index takes short cuts for plain text, which trying each token in turn does not.
TEST(Schema, TheMaskHasExactlyTheTokensThatCanFollow) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the cases must repeat.
  const std::string_view pieces[] = {"a", "b", "é", "\xC3", "\xA9", " ", "\"", "\\", "n",
                                     ":", ",", "{", "}",    "[",    "]", "1",  "\n"};
  std::vector<std::string> texts(std::begin(pieces), std::end(pieces));
  while (texts.size() < 700)
    texts.push_back(texts[random() % texts.size()] + std::string(pieces[random() % std::size(pieces)]));
  const TokenIndex index({texts.begin(), texts.end()});
  for (const std::string_view schema :
       {R"({"type": "object"})", R"({"items": {"type": "string", "minLength": 2, "maxLength": 5}})",
        R"({"items": {"anyOf": [{"maxLength": 2}, {"enum": ["abab a"]}, {"pattern": "^é[ab]+$"}]}})"}) {
    Automaton automaton(GrammarOf(schema));
    Automaton::State state = automaton.Start();
    for (int step = 0; step < 150; ++step) {
      TokenSet expected((texts.size() + 63) / 64);
      std::vector<Automaton::State> next;
      for (int32_t id = 0; id < index.size(); ++id) {
        if (const Automaton::State after = After(automaton, state, texts[id]); after != Automaton::kDead) {
          Insert(expected, id);
          next.push_back(after);
        }
      }
      ASSERT_EQ(index.Allowed(automaton, state), expected) << schema << " at step " << step;
      state = next.empty() ? automaton.Start() : next[random() % next.size()];
    }
  }
}

}  // namespace
}  // namespace gemcut::grammar
