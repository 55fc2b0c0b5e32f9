#include "runtime/text/reply/reply_rules.h"

#include "runtime/text/grammar/json_schema.h"
#include "runtime/text/reply/reply_decoder.h"

namespace gemcut {
namespace {

using grammar::kAnyNumber;
using grammar::kEnd;
using grammar::NodeId;

absl::Status NothingSatisfies() { return Invalid("no value can satisfy the schema; loosen it"); }

class ReplyGrammar {
 public:
  ReplyGrammar(grammar::Grammar& grammar, const Tokenizer& tokenizer, const ReplyShape& shape)
      : g_(grammar), json_(grammar), tokenizer_(tokenizer), shape_(shape) {}

  absl::StatusOr<NodeId> Answer() {
    NodeId calls = grammar::kNothing;
    if (!shape_.tools.empty()) {
      ASSIGN_OR_RETURN(calls, Calls());
    }
    if (shape_.must_call) return calls;
    if (!shape_.schema) return TextThen(calls);
    if (shape_.is_bare) {
      ASSIGN_OR_RETURN(const NodeId text, AddBareString(g_, *shape_.schema));
      return g_.Either({calls, text});
    }
    ASSIGN_OR_RETURN(const NodeId value, AddSchema(json_, *shape_.schema));
    return g_.Either({calls, value, g_.Text(" ", value)});
  }

 private:
  // Free text, and then perhaps calls. If their opener is no token, the text must not spell it, or a call could pass as
  // text and escape its schema. An opener's first character occurs in it only once.
  NodeId TextThen(NodeId calls) {
    const NodeId end = g_.Either({calls, kEnd});
    if (shape_.tools.empty() || TokenSpelled(tokenizer_, shape_.style->opener)) return g_.AnyText(end);
    const std::string_view opener = shape_.style->opener;
    std::vector<NodeId> matched(opener.size());  // By how much of the opener the text ends with.
    for (NodeId& state : matched) state = g_.Either({end});
    for (size_t count = 0; count < opener.size(); ++count) {
      const auto allow = [&](int32_t first, int32_t last, NodeId next) {
        if (first <= last) g_.AddChoice(matched[count], g_.Symbols(first, last, next));
      };
      const auto [low, high] = std::minmax(opener[0], opener[count]);
      allow(0, low - 1, matched[0]);
      allow(low + 1, high - 1, matched[0]);
      allow(high + 1, 255, matched[0]);
      allow(opener[0], opener[0], matched[1]);
      if (count > 0 && count + 1 < opener.size()) allow(opener[count], opener[count], matched[count + 1]);
    }
    return matched[0];
  }

  NodeId Marker(std::string_view text, NodeId next) {
    const std::optional<int32_t> id = TokenSpelled(tokenizer_, text);
    return id ? g_.Token(*id, next) : g_.Text(text, next);
  }

  NodeId CallId(NodeId next) {
    const NodeId letter =
        g_.Either({g_.Symbols('0', '9', kEnd), g_.Symbols('A', 'Z', kEnd), g_.Symbols('a', 'z', kEnd)});
    return g_.Repeat(letter, kCallIdLength, kCallIdLength, next);
  }

  // Returns a body for one call, without its opener and closer.
  NodeId Call(const std::string& name, NodeId arguments) {
    const ToolStyle::Kind kind = shape_.style->kind;
    if (kind == ToolStyle::kGemma) return g_.Text(Cat("call:", name), arguments);
    if (kind == ToolStyle::kMistralNamed) return g_.Text(name, Marker(kMistralArguments, arguments));
    if (kind == ToolStyle::kMistralWithId) {
      return g_.Text(name, Marker(kMistralId, CallId(Marker(kMistralArguments, arguments))));
    }
    NodeId end = g_.Text("}", kEnd);
    if (kind == ToolStyle::kMistralList) end = g_.Either({end, g_.Text(", \"id\": \"", CallId(g_.Text("\"", end)))});
    return g_.Text(Cat("{\"name\": ", JsonText(name), ", \"arguments\": "), g_.Once(arguments, end));
  }

  absl::StatusOr<NodeId> Calls() {
    const ToolStyle& style = *shape_.style;
    grammar::Notation notation =
        style.kind == ToolStyle::kGemma ? grammar::Notation(g_, Marker(kGemmaQuote, kEnd)) : json_;
    const NodeId any = g_.Either({});
    for (const ToolRule& tool : shape_.tools) {
      const absl::StatusOr<NodeId> arguments =
          tool.is_strict ? AddSchema(notation, tool.parameters) : AddLooseParameters(notation, tool.parameters);
      if (!arguments.ok()) return Invalid("for the tool ", JsonText(tool.name), ", ", arguments.status().message());
      g_.AddChoice(any, Call(tool.name, *arguments));
    }
    const int32_t more = shape_.may_call_many ? kAnyNumber : 0;
    if (style.kind == ToolStyle::kMistralList) {
      const NodeId list = g_.Text("[", g_.Once(any, g_.Repeat(g_.Text(", ", any), 0, more, g_.Text("]", kEnd))));
      return Marker(style.opener, g_.Either({list, g_.Text(" ", list)}));
    }
    const std::string_view gap = style.kind == ToolStyle::kQwen ? "\n" : "";
    const NodeId close = style.closer.empty() ? kEnd : g_.Text(gap, Marker(style.closer, kEnd));
    const NodeId call = Marker(style.opener, g_.Text(gap, g_.Once(any, close)));
    return g_.Once(call, g_.Repeat(g_.Text(gap, call), 0, more, kEnd));
  }

  grammar::Grammar& g_;
  grammar::Notation json_;
  const Tokenizer& tokenizer_;
  const ReplyShape& shape_;
};

}  // namespace

absl::Status CheckSchema(const OrderedJson& schema) {
  grammar::Grammar grammar;
  grammar::Notation json(grammar);
  ASSIGN_OR_RETURN(const NodeId value, AddSchema(json, schema));
  return grammar.Finish(value) ? absl::OkStatus() : NothingSatisfies();
}

absl::StatusOr<OrderedJson> SchemaOfRegex(std::string_view regex) {
  if (const absl::Status parsed = grammar::ParseRegex(regex).status(); !parsed.ok())
    return Invalid("the regex has ", parsed.message(), "; write it without that, in JavaScript's syntax");
  if (regex.find("[[:") != std::string_view::npos)
    return Invalid("the regex has a POSIX class; write a range, such as [a-z]");
  return OrderedJson{{"type", "string"}, {"pattern", Cat("^(?:", regex, ")$")}};
}

void ReplyRules::IndexTokens() const {
  std::vector<int32_t> textless = non_text_ids_;
  for (const std::string_view marker : kToolMarkers) textless.push_back(TokenSpelled(tokenizer_, marker).value_or(-1));
  if (const auto markers = ReplyDecoder(tokenizer_, {}, StreamDecoder::Position::kStart).markers()) {
    textless.insert(textless.end(), {markers->opener, markers->closer});
  }
  std::vector<std::string_view> texts(vocab_size_);
  for (int32_t id = 0; id < std::min(vocab_size_, tokenizer_.size()); ++id) {
    if (!tokenizer_.IsControl(id)) texts[id] = tokenizer_.TokenText(id);
  }
  for (const int32_t id : textless) {
    if (id >= 0 && id < vocab_size_) texts[id] = {};
  }
  index_ = std::make_shared<const grammar::TokenIndex>(std::move(texts));
}

absl::StatusOr<grammar::Rules> ReplyRules::For(const ReplyShape& shape, std::span<const int32_t> prompt) const {
  const auto g = std::make_shared<grammar::Grammar>();
  ASSIGN_OR_RETURN(NodeId start, ReplyGrammar(*g, tokenizer_, shape).Answer());
  const ReplyDecoder decoder(tokenizer_, prompt, StreamDecoder::Position::kStart);
  if (const auto markers = decoder.markers()) {
    const NodeId thought = g->AnyText(g->Token(markers->closer, g->Repeat(g->Text("\n", kEnd), 0, 2, start)));
    const bool has_thought = decoder.prompt_before_thought() < prompt.size();
    if (decoder.thinking()) start = thought;
    if (!has_thought && shape.may_think) start = g->Either({start, g->Token(markers->opener, thought)});
  }
  if (!g->Finish(start)) return shape.is_bare ? Invalid("no text matches the regex; correct it") : NothingSatisfies();
  std::call_once(indexed_, [&] { IndexTokens(); });
  return grammar::Rules{g, index_, /*has_free_text=*/!shape.schema && !shape.must_call};
}

}  // namespace gemcut
