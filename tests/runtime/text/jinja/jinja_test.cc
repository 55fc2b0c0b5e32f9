#include <openssl/sha.h>

#include <array>

#include "absl/strings/escaping.h"
#include "nlohmann/json.hpp"
#include "runtime/platform/file.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/evaluator.h"
#include "runtime/text/jinja/json.h"
#include "runtime/text/jinja/parser.h"
#include "tests/support/testing.h"

namespace gemcut::jinja {
namespace {

using Json = nlohmann::ordered_json;
using ::testing::HasSubstr;

std::string Read(const std::filesystem::path& path) { return Must(ReadFile(path, 1 << 20)); }
Json Recorded(const std::string& name) { return Json::parse(Read(Fixture("templates") / name)); }

// The output, or null after an error, with the clock that tests/fixtures/templates/record.py uses.
Json OutputOf(std::string_view source, const Json& given = Json::object()) {
  try {
    const Budget budget;
    Dict variables = FromJson(given).entries();
    Put(variables, "strftime_now", Function{.call = [](Self, Args args) { return args.positional[0]; }});
    return Render(Parse(source), variables).view();
  } catch (const Error&) {
    return nullptr;
  }
}

Json Digest(const Json& output) {
  if (output.is_null()) return nullptr;
  const auto& text = output.get_ref<const std::string&>();
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), 8});
}

// "LINE: cause", under a budget small enough to run out quickly.
std::string FailureOf(std::string_view source, size_t steps = 200'000, size_t bytes = 8 << 20) {
  try {
    const Budget budget(steps, bytes);
    Render(Parse(source), {});
    return "OK";
  } catch (const Error& error) {
    return Cat(error.line, ": ", error.cause);
  }
}

std::string Times(int count, std::string_view text) {
  std::string repeated;
  while (count-- > 0) repeated += text;
  return repeated;
}

// Applies `change` to ns.x, `count` times over.
std::string Iterated(std::string_view first, int count, std::string_view change) {
  return Cat("{% set ns = namespace(x=", first, ") %}{% for i in range(", count, ") %}{% set ns.x = ", change,
             " %}{% endfor %}");
}

TEST(Jinja, LanguageAgreesWithJinja2) {
  const Json cases = Recorded("language.json");
  ASSERT_GT(cases.size(), 100);
  for (const auto& [source, expected] : cases.items()) {
    EXPECT_EQ(OutputOf(source).dump(), expected.dump()) << source << "\n" << FailureOf(source);
  }
}

TEST(Jinja, PublishedTemplatesAgreeWithJinja2) {
  SKIP_WITHOUT_SHARED_DATA();
  const Json conversations = Recorded("conversations.json");
  const Json hashes = Recorded("hashes.json");
  ASSERT_EQ(hashes.size(), 14);
  for (const auto& [file, expected] : hashes.items()) {
    const std::string source = Read(SharedData("templates") / file);
    for (const auto& [name, conversation] : conversations.items()) {
      Json variables = Json::parse(
          R"({"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": true, "tools": null, "documents": null})");
      variables.update(conversation);
      const Json output = OutputOf(source, variables);
      EXPECT_EQ(Digest(output).dump(), expected.at(name).dump()) << file << ", " << name << ": " << output.dump();
    }
  }
}

TEST(Jinja, GenerationTagPrintsItsBody) {
  EXPECT_EQ(OutputOf("a{% generation %}\n{{ 1 + 1 }}{% endgeneration %}b"), "a2b");
}

TEST(Jinja, EveryPrefixOfATemplateParsesOrFailsCleanly) {
  const std::string source =
      "{%- macro m(a, b='\\u00e9') -%}{# é #}{{ {'k': a[1:-1.5e3]} | f(x=1) is not t 2 }}{% endmacro %}{% raw %}{% "
      "endraw %}{% for a, b in c if d %}{% set e | g %}{% endset %}{% else %}{% endfor %}";
  int failures = 0;
  for (size_t size = 0; size < source.size(); ++size) failures += OutputOf(source.substr(0, size)).is_null();
  EXPECT_GT(failures, source.size() - 10);
  EXPECT_EQ(OutputOf(source), "");
}

TEST(JinjaErrors, GiveTheLine) {
  EXPECT_EQ(FailureOf("a\r\n{# b\n #}{{ 'c\n' }}\n{{ 1 + }}"), "5: expected an expression but found '}}'");
  EXPECT_EQ(FailureOf("\n{% if a %}\n\n"), "2: this block has no 'endif'");
  EXPECT_EQ(FailureOf("{% macro m() %}\n{{ a.b }}{% endmacro %}\n\n{{ m() }}"), "2: 'a' is undefined");
  EXPECT_EQ(FailureOf("\n\n{% for a in 3 %}{% endfor %}"), "3: expected a list, dict or string but got an integer");
  EXPECT_EQ(FailureOf("\ncaf\xE9"), "2: it is not saved as UTF-8");
  EXPECT_EQ(FailureOf("{% break %}"), "1: 'break' is not directly inside a loop");
}

TEST(JinjaErrors, NameWhatIsUnsupported) {
  EXPECT_EQ(FailureOf("{% include 'a' %}"), "1: the tag 'include' is not supported");
  EXPECT_EQ(FailureOf("{{ 'a' | wordwrap }}"), "1: the filter 'wordwrap' is not supported");
  EXPECT_EQ(FailureOf("{{ 'a' is escaped }}"), "1: the test 'escaped' is not supported");
  EXPECT_EQ(FailureOf("{{ 'a'.zfill(3) }}"), "1: the method 'zfill' is not supported on this value");
  EXPECT_EQ(FailureOf("{% for a in b recursive %}{% endfor %}"), "1: a 'recursive' loop is not supported");
  EXPECT_EQ(FailureOf("{{ f(*a) }}"), "1: unpacking arguments with '*' is not supported");
}

TEST(JinjaLimits, BoundTheSource) {
  EXPECT_THAT(FailureOf(std::string(kMaxSourceBytes + 1, 'a')), HasSubstr("limit of 1 MiB"));
  for (std::string_view opener : {"(", "[", "{1:", "not ", "-", "f(", "a[", "a if b else ", "a is t ["}) {
    EXPECT_THAT(FailureOf(Cat("{{ ", Times(2000, opener), Times(2000, opener == "{1:" ? "}" : ""), " }}")),
                HasSubstr("limit of 50 levels"))
        << opener;
  }
  for (std::string_view opener : {"{% if a %}", "{% for a in b %}", "{% set a %}", "{% macro m() %}"}) {
    EXPECT_THAT(FailureOf(Times(2000, opener)), HasSubstr("limit of 50 levels")) << opener;
  }
  for (std::string_view link : {"+a", ".a", "|a", "()", " or a", " if a"}) {
    EXPECT_THAT(FailureOf(Cat("{{ a", Times(2000, link), " }}")), HasSubstr("limit of 200 terms")) << link;
  }
}

TEST(JinjaLimits, BoundRecursionAndNestedValues) {
  EXPECT_THAT(FailureOf("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"), HasSubstr("limit of 500 levels"));
  EXPECT_THAT(FailureOf("{% macro m(a=m()) %}{% endmacro %}{{ m() }}"), HasSubstr("limit of 500 levels"));
  for (std::string_view wrap : {"[ns.x]", "{'a': ns.x}", "[ns.x].count"}) {
    EXPECT_THAT(FailureOf(Iterated("1", 1000, wrap)), HasSubstr("limit of 100 levels")) << wrap;
  }
}

TEST(JinjaLimits, BoundTime) {
  const std::string doubled = Iterated("[1], y=[1]", 90, "[ns.x, ns.x] %}{% set ns.y = [ns.y, ns.y]");
  for (const std::string& source : std::initializer_list<std::string>{
           "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
           "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(60) }}",
           "{{ 'a' * 100000 ~ 'b' in 'a' * 200000 }}",
           "{{ range(9999) | unique | list }}",
           doubled + "{{ ns.x == ns.y }}",
           doubled + "{{ ns.x }}",
           doubled + "{{ ns.x | tojson }}",
       }) {
    EXPECT_THAT(FailureOf(source), HasSubstr("limit of 200000 steps")) << source;
  }
  EXPECT_EQ(OutputOf("{% set n = 2 ** 62 %}{{ '' * n }}{{ [] * n }}{{ 1 ** n }}"), "[]1");
}

TEST(JinjaLimits, BoundMemory) {
  constexpr size_t kSteps = 100'000'000;
  EXPECT_THAT(FailureOf("{{ range(2 ** 62) }}", kSteps, 64 << 20), HasSubstr("limit of 100000 items"));
  EXPECT_THAT(FailureOf("{{ 'a' * 2 ** 62 }}", kSteps, 512 << 20), HasSubstr("string is longer than the limit of 16"));
  EXPECT_THAT(FailureOf("{% set a = 'a' * 2 ** 20 %}{% for i in range(17) %}{{ a }}{% endfor %}", kSteps, 512 << 20),
              HasSubstr("string is longer than the limit of 16"));
  EXPECT_THAT(FailureOf("{{ [1] * 2 ** 62 }}", kSteps), HasSubstr("limit of 8 MiB of memory"));
  EXPECT_THAT(FailureOf(Iterated("[]", 999, "ns.x + ['a' * 99999]"), kSteps), HasSubstr("limit of 8 MiB of memory"));
  EXPECT_EQ(FailureOf(Iterated("[]", 99, "['a' * 99999]"), kSteps), "OK") << "freed memory counts no longer";
}

TEST(JinjaLimits, IntegersDoNotWrap) {
  for (std::string_view sum : {"2 ** 63", "2 ** 62 + 2 ** 62", "-min", "min // -1", "min - 1", "1e19 | int"}) {
    EXPECT_THAT(FailureOf(Cat("{% set min = -9223372036854775807 - 1 %}{{ ", sum, " }}")), HasSubstr("64 bits")) << sum;
  }
}

// The sanitizers are the judges of these two.
TEST(JinjaLifetimes, ANamespaceMayHoldItself) {
  EXPECT_EQ(OutputOf("{% set ns = namespace(a=1) %}{% set ns.all = [ns] %}{{ ns.all[0].a }}{{ ns == ns.all[0] }}"),
            "1True");
}

TEST(JinjaLifetimes, AMacroCannotOutliveItsBlock) {
  EXPECT_THAT(FailureOf("{% set ns = namespace() %}{% for a in [1] %}{% macro m() %}{{ a }}{% endmacro %}"
                        "{% set ns.m = m %}{% endfor %}{{ ns.m() }}"),
              HasSubstr("after its block has ended"));
}

}  // namespace
}  // namespace gemcut::jinja
