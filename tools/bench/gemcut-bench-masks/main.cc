// Times constrained decoding's token masks for some schemas, over a GGUF file's vocabulary, and prints a table.
#include <iostream>
#include <numeric>

#include "absl/strings/str_format.h"
#include "frontend/gguf/gguf.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/text/reply/reply_rules.h"

namespace gemcut {
namespace {

constexpr char kReply[] = R"({"name": "Ada Lovelace", "born": "1815-12-10", "age": 36, "code": "UK-0042",
  "role": "writer", "summary": "She wrote the first published program, for a machine that was never built.",
  "works": [{"title": "Notes on the \"Analytical Engine\"", "pages": 66, "score": 9.5},
            {"title": "Lettres à Babbage", "pages": 120, "score": 7}]})";

constexpr std::pair<const char*, const char*> kSchemas[] = {
    {"Any object", R"({"type": "object"})"},
    {"Typed members", R"({"required": ["name", "works"], "properties": {"name": {"type": "string"},
      "born": {"type": "string"}, "age": {"type": "integer"}, "code": {"type": "string"},
      "role": {"enum": ["writer", "engineer"]}, "summary": {"type": "string"}, "works": {"items": {"properties": {
        "title": {"type": "string"}, "pages": {"type": "integer"}, "score": {"type": "number"}}}}}})"},
    {"With lengths, bounds and patterns", R"({"required": ["name", "works"], "properties": {
      "name": {"pattern": "^[A-Za-z ]{1,40}$"}, "born": {"format": "date"}, "age": {"type": "integer", "maximum": 130},
      "code": {"pattern": "^[A-Z]{2}-\\d{4}$"}, "role": {"enum": ["writer", "engineer"]},
      "summary": {"minLength": 20, "maxLength": 80}, "works": {"maxItems": 5, "items": {"properties": {
        "title": {"maxLength": 60}, "pages": {"type": "integer", "minimum": 1}, "score": {"minimum": 0, "maximum": 10}}}}}})"}};

// Each repetition starts a new request, so no cached state carries over.
absl::Status PrintRow(const char* name, const char* schema, const ReplyRules& rules, const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(const std::vector<int32_t> reply,
                   tokenizer.Encode(OrderedJson::parse(kReply).dump(2), {.add_bos = false}));
  const Stopwatch preparing;
  ASSIGN_OR_RETURN(const grammar::Rules own, rules.For({.schema = OrderedJson::parse(schema), .may_think = false}, {}));
  grammar::Constraint constraint(own, tokenizer.end_of_turn_ids());
  const double prepared = preparing.seconds();
  std::vector<double> seconds;
  std::vector<float> logits;
  for (const int32_t token : reply) {
    logits.assign(tokenizer.size(), 0);
    const Stopwatch stopwatch;
    RETURN_IF_ERROR(constraint.Mask(logits));
    if (logits[token] != 0) return Invalid("\"", tokenizer.TokenText(token), "\" was masked; please report this");
    constraint.Accept(token);
    seconds.push_back(stopwatch.seconds());
  }
  std::cout << absl::StrFormat("| %s | %d | %.2f | %.2f | %.2f |\n", name, reply.size(), 1e3 * prepared,
                               1e3 * std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(reply.size()),
                               1e3 * std::ranges::max(seconds));
  return absl::OkStatus();
}

absl::Status PrintTable(const std::filesystem::path& path) {
  Checkpoint checkpoint = {.path = path};
  ASSIGN_OR_RETURN(checkpoint.gguf, GgufFile::Open(path));
  ASSIGN_OR_RETURN(const std::string buffer, ReadTokenizer(checkpoint));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Open(AsBytes(buffer)));
  const ReplyRules rules(tokenizer, tokenizer.size(), tokenizer.end_of_turn_ids());
  const Stopwatch indexing;
  RETURN_IF_ERROR(rules.For({.schema = OrderedJson(true)}, {}).status());
  std::cout << absl::StrFormat("%d tokens, arranged once in %.0f ms.\n\n", tokenizer.size(), 1e3 * indexing.seconds())
            << "| Schema | Tokens | To prepare (ms) | A token: mean | Worst |\n| --- | --- | --- | --- | --- |\n";
  for (const auto& [name, schema] : kSchemas) RETURN_IF_ERROR(PrintRow(name, schema, rules, tokenizer));
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemcut

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? gemcut::PrintTable(argv[1]) : absl::InvalidArgumentError("usage: gemcut-bench-masks FILE.gguf");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
