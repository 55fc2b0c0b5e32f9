#include "runtime/service/completion_request.h"

#include "runtime/service/prompt_fields.h"
#include "runtime/service/sampling_fields.h"
#include "runtime/service/shape_fields.h"
#include "runtime/service/unsupported_fields.h"

namespace gemcut::service {
namespace {

constexpr int kMostChoices = 128;
constexpr int kMostLogprobs = 20;

std::string ReadSalt(const Field& salt) {
  constexpr size_t kMostSaltBytes = 1024;
  if (!salt) return "";
  if (salt.Text().size() > kMostSaltBytes) salt.Refuse("has more than ", kMostSaltBytes, " bytes; shorten it");
  return salt.Text();
}

CompletionRequest ReadCommon(const Field& body, const TextModel& model, int64_t default_tokens) {
  RefuseUnsupported(body, RequestKind::kGeneration);
  // Even an empty object turns the search on.
  if (const Field search = body["web_search_options"]) search.Refuse("is not supported; leave it out");
  if (const Field stats = body["stream_options"]["continuous_usage_stats"]; stats.Flag(false))
    stats.Refuse("is not supported; use include_usage");
  const auto choices = static_cast<int>(body["n"].Integer(1, kMostChoices, 1));
  if (body["best_of"].Integer(0, kMostChoices, 1) > choices) body["best_of"].Refuse("is not supported; use n");
  return {.choices_each = choices,
          .options = ReadSampling(body, model, default_tokens),
          .reuses_prefix = body["cache_prompt"].Flag(true),
          .shows_thoughts = body["include_reasoning"].Flag(!body["reasoning"]["exclude"].Flag(false)),
          .streams = body["stream"].Flag(false),
          .streams_usage = body["stream_options"]["include_usage"].Flag(false)};
}

void AddRules(CompletionRequest& request, const ReplyShape& shape, std::span<const int32_t> prompt, const Field& body,
              const TextModel& model) {
  if (!shape.needs_rules()) return;
  if (request.options.min_tokens > 0)
    body["min_tokens"].Refuse("is not supported with a schema; leave out one of them");
  request.options.rules = Need(model.rules.For(shape, prompt), shape.tools.empty() ? "response_format" : "tools");
}

void AddPrompt(CompletionRequest& request, TokenPrompt prompt, const Field& field, const Field& body,
               const TextModel& model) {
  Need(CheckCompletion(request.options, std::ssize(prompt.tokens), model.context_size), field.path());
  prompt.salt = ReadSalt(body["cache_salt"]);
  request.prompts.push_back(std::move(prompt));
}

}  // namespace

CompletionRequest ReadChatRequest(const Field& body, const TextModel& model, const MediaList& attached) {
  Need((body["tools"] ? model.chat_with_tools : model.chat).status());
  CompletionRequest request = ReadCommon(body, model, model.defaults.max_tokens);
  request.is_chat = true;
  if (body["echo"].Flag(false)) body["echo"].Refuse("is not supported in a chat; leave it out");
  const int likeliest = static_cast<int>(body["top_logprobs"].Integer(0, kMostLogprobs, 0));
  if (body["logprobs"].Flag(false)) request.options.logprobs = likeliest;
  if (likeliest > 0 && !request.options.logprobs) body["top_logprobs"].Refuse("needs logprobs; set that to true");

  ReplyShape shape = ReadShape(body, model);
  ChatPrompt prompt = ReadChatPrompt(body, model, !shape.tools.empty(), attached);
  shape.may_think = prompt.may_think;
  request.options.position = prompt.position;
  request.call_ids = std::move(prompt.call_ids);
  AddPrompt(request, std::move(prompt.prompt), body["messages"], body, model);

  request.options.tool_style = shape.style;
  request.options.ends_at_first_call = !shape.may_call_many;
  AddRules(request, shape, request.prompts.front().tokens, body, model);
  return request;
}

int64_t CountChatTokens(const Field& body, const TextModel& model) {
  return std::ssize(EncodeChatPrompt(body, model, !ReadShape(body, model).tools.empty()).prompt.tokens);
}

CompletionRequest ReadTextRequest(const Field& body, const TextModel& model, int64_t default_tokens) {
  CompletionRequest request = ReadCommon(body, model, default_tokens);
  CompletionOptions& options = request.options;
  options.position = StreamDecoder::Position::kContinuation;
  options.split_thoughts = false;
  for (const char* name : {"tools", "top_logprobs"}) {
    if (const Field field = body[name]; !field.is_empty() && field.json() != 0)
      field.Refuse("is only for a chat; use /v1/chat/completions");
  }
  if (const Field logprobs = body["logprobs"]; logprobs && logprobs.json() != false) {
    options.logprobs = static_cast<int>(logprobs.json() == true ? 0 : logprobs.Integer(0, kMostLogprobs));
  }
  const bool echoes = body["echo"].Flag(false);
  options.scores_prompt = echoes && options.logprobs;
  request.reuses_prefix &= !options.scores_prompt;

  const std::vector<Field> prompts = body["prompt"].Inputs(kMostChoices / request.choices_each);
  for (const Field& prompt : prompts) {
    const bool is_text = prompt.json().is_string();
    AddPrompt(request, {ReadTextPrompt(prompt, body, model)}, prompt, body, model);
    if (echoes)
      request.echoes.push_back(is_text ? prompt.Text() : model.tokenizer.Decode(request.prompts.back().tokens));
  }
  ReplyShape shape = ReadAnswerShape(body);
  shape.may_think = false;
  AddRules(request, shape, {}, body, model);
  return request;
}

}  // namespace gemcut::service
