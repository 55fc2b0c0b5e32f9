#include "runtime/service/completion_request.h"

#include "runtime/service/prompt_fields.h"
#include "runtime/service/sampling_fields.h"
#include "runtime/service/shape_fields.h"

namespace gemcut::service {
namespace {

constexpr int kMostChoices = 128;
constexpr int kMostLogprobs = 20;

// An unknown field is ignored. These are known, and an answer that ignored them would be wrong.
void RefuseUnsupported(const Field& body) {
  constexpr std::pair<const char*, const char*> kUnsupported[] = {
      {"audio", "leave it out"},          {"function_call", "use tool_choice"}, {"functions", "use tools"},
      {"grammar", "use response_format"}, {"suffix", "leave it out"},           {"web_search_options", "leave it out"}};
  for (const auto& [name, remedy] : kUnsupported) {
    const Field field = body[name];
    if (field && !field.is_empty_text() && field.json() != OrderedJson::array())
      field.Refuse("is not supported; ", remedy);
  }
}

CompletionRequest ReadCommon(const Field& body, const TextModel& model) {
  RefuseUnsupported(body);
  return {.choices_each = static_cast<int>(body["n"].Integer(1, kMostChoices, 1)),
          .options = ReadSampling(body, model),
          .reuses_prefix = body["cache_prompt"].Flag(true),
          .streams = body["stream"].Flag(false),
          .streams_usage = body["stream_options"]["include_usage"].Flag(false)};
}

void AddPrompt(CompletionRequest& request, std::vector<int32_t> ids, const Field& field, const TextModel& model) {
  Need(CheckCompletion(request.options, std::ssize(ids), model.context_size), field.path());
  request.prompts.push_back(std::move(ids));
}

}  // namespace

CompletionRequest ReadChatRequest(const Field& body, const TextModel& model) {
  Need(model.chat.status());
  CompletionRequest request = ReadCommon(body, model);
  request.is_chat = true;
  const int likeliest = static_cast<int>(body["top_logprobs"].Integer(0, kMostLogprobs, 0));
  if (body["logprobs"].Flag(false)) request.options.logprobs = likeliest;
  if (likeliest > 0 && !request.options.logprobs) body["top_logprobs"].Refuse("needs logprobs; set that to true");

  ReplyShape shape = ReadShape(body, model);
  ChatPrompt prompt = ReadChatPrompt(body, model, !shape.tools.empty());
  shape.may_think = prompt.may_think;
  request.call_ids = std::move(prompt.call_ids);
  AddPrompt(request, std::move(prompt.ids), body["messages"], model);

  request.options.tool_style = shape.style;
  request.options.ends_at_first_call = !shape.may_call_many;
  if (shape.needs_rules()) {
    request.options.rules =
        Need(model.rules.For(shape, request.prompts.front()), shape.tools.empty() ? "response_format" : "tools");
  }
  return request;
}

CompletionRequest ReadTextRequest(const Field& body, const TextModel& model) {
  constexpr int64_t kDefaultTokens = 16;  // As the specification has it.
  CompletionRequest request = ReadCommon(body, model);
  CompletionOptions& options = request.options;
  options.position = StreamDecoder::Position::kContinuation;
  options.split_thoughts = false;
  if (!body["max_tokens"] && !body["max_completion_tokens"] && !body["n_predict"]) options.max_tokens = kDefaultTokens;
  if (const Field logprobs = body["logprobs"]; logprobs && logprobs.json() != false) {
    options.logprobs = static_cast<int>(logprobs.json() == true ? 0 : logprobs.Integer(0, kMostLogprobs));
  }
  const bool echoes = body["echo"].Flag(false);
  if (echoes && options.logprobs) body["echo"].Refuse("is not supported with logprobs; leave out one of them");
  if (body["best_of"].Integer(0, kMostChoices, 1) > request.choices_each)
    body["best_of"].Refuse("is not supported; use n");

  const std::vector<Field> prompts = body["prompt"].Inputs(kMostChoices / request.choices_each);
  for (const Field& prompt : prompts) {
    const bool is_text = prompt.json().is_string();
    AddPrompt(request, ReadTextPrompt(prompt, body, model), prompt, model);
    if (echoes) request.echoes.push_back(is_text ? prompt.Text() : model.tokenizer.Decode(request.prompts.back()));
  }
  if (std::optional<OrderedJson> schema = ReadSchema(body)) {
    options.rules = Need(model.rules.For({.schema = std::move(schema), .may_think = false}, {}), "response_format");
  }
  return request;
}

}  // namespace gemcut::service
