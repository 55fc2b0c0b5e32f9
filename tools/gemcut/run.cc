// gemcut run: answers one prompt, or chats.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/platform/terminal.h"
#include "runtime/text/chat/prompt_limit.h"
#include "tools/gemcut/chat.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/media_files.h"
#include "tools/gemcut/responder.h"
#include "tools/gemcut/sampling_flags.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {
namespace {

// The files, the piped input and the argument, in that order and with blank lines between.
absl::StatusOr<std::string> GatherPrompt(const RunOptions& options) {
  std::vector<std::string> files = options.files;
  if (!IsTerminal(stdin) && std::ranges::count(files, "-") == 0) files.emplace_back("-");
  std::vector<std::string> parts;
  for (const std::string& file : files) {
    absl::StatusOr<std::string> text = ReadText(file);
    if (const auto flag = text.ok() ? std::nullopt : MediaFlagFor(file))
      return Invalid(file, " is not text; give it with --", *flag);
    RETURN_IF_ERROR(text.status());
    parts.push_back(WithoutLastLineEnd(*std::move(text)));
  }
  // As from `--image *.png`.
  if (const auto flag = options.media.empty() ? std::nullopt : MediaFlagFor(options.prompt.value_or("")))
    return UsageError("the prompt is the name of the file ", options.prompt.value_or(""), "; put --", *flag,
                      " before each file");
  ASSIGN_OR_RETURN(parts.emplace_back(), DecodeText(options.prompt.value_or(""), "the prompt"));
  std::erase(parts, "");
  if (parts.empty() && options.media.empty() && !options.raw) {
    return UsageError("the prompt is empty; give one as an argument, with --file or by a pipe, or chat in a terminal");
  }
  return absl::StrJoin(parts, "\n\n");
}

// `given` is what --chat-template holds or names, or else what the artifact stores, or empty.
absl::StatusOr<ChatTemplate> ChooseTemplate(const Tokenizer& tokenizer, std::string_view given,
                                            const RunOptions& options) {
  absl::StatusOr<ChatTemplate> chosen = ChatTemplate::Choose(tokenizer.chat_templates(), given, /*with_tools=*/false,
                                                             {.special_tokens = tokenizer.template_variables()});
  if (chosen.ok()) return chosen;
  if (!options.chat_template.empty()) return Invalid(options.chat_template, ": ", chosen.status().message());
  return Invalid(options.model.name, ": ", chosen.status().message(), " (see --chat-template and --raw)");
}

// `given` is the schema itself, or a file that holds it.
absl::StatusOr<OrderedJson> ReadSchema(const std::string& given) {
  const size_t first = given.find_first_not_of(" \t\r\n");
  const bool is_inline = first != std::string::npos && given[first] == '{';
  ASSIGN_OR_RETURN(const std::string text, is_inline ? DecodeText(given, "the schema") : ReadText(given));
  ASSIGN_OR_RETURN(OrderedJson schema, ParseJsonText(text, is_inline ? "the schema" : given));
  RETURN_IF_ERROR(CheckSchema(schema));
  return schema;
}

absl::Status CheckThinkingSwitch(const ChatTemplate& chat, const Tokenizer& tokenizer, const RunOptions& options) {
  ASSIGN_OR_RETURN(const bool has_switch, chat.HasThinkingSwitch({.special_tokens = tokenizer.template_variables()}));
  if (has_switch) return absl::OkStatus();
  return Invalid("the chat template of ", options.chat_template.empty() ? options.model.name : options.chat_template,
                 " has no switch for thinking (enable_thinking or reasoning_effort); leave out --think");
}

absl::Status Answer(Responder& responder, TokenPrompt prompt, Responder::Form form) {
  ASSIGN_OR_RETURN(const Reply reply, responder.Respond(std::move(prompt), form));
  return reply.outcome.finish == Finish::kCancelled ? absl::CancelledError("interrupted") : absl::OkStatus();
}

// The user writes the whole of a raw prompt, control tokens included. Media that it has no marker for go before it.
absl::Status Continue(Responder& responder, const std::string& text, const MediaList& media) {
  std::string markers;
  for (const std::shared_ptr<const Medium>& medium : media) {
    const std::string marker = responder.media().Marker(medium->modality());
    if (text.find(marker) == std::string::npos) markers += marker;
  }
  const EncodeOptions options = {.parse_special = true, .max_tokens = CountedTokens(responder.context_size())};
  ASSIGN_OR_RETURN(TokenPrompt prompt, responder.media().Encode({{markers + text, /*trusted=*/true}}, media, options));
  RETURN_IF_ERROR(CheckCountedPromptFits(prompt, responder.context_size()));
  return Answer(responder, std::move(prompt), text.empty() ? Responder::Form::kRawAndEmpty : Responder::Form::kRaw);
}

}  // namespace

absl::Status Run(const RunOptions& options) {
  // Every flag is checked before the wait for a download or a compile.
  RETURN_IF_ERROR(CheckSamplingFlags(options.sampling));
  const bool chat = !options.prompt && options.files.empty() && IsTerminal(stdin);
  if (chat && options.raw) return UsageError("--raw continues a text and cannot chat; give a prompt, or leave it out");
  if (std::ranges::count(options.files, "-") + (options.chat_template == "-" ? 1 : 0) +
          (options.json_schema == "-" ? 1 : 0) + std::ranges::count_if(options.media, IsPiped) >
      1) {
    return UsageError(
        "the piped input can be read only once; give - to one of --file, --image, --audio, --chat-template and "
        "--json-schema");
  }
  ASSIGN_OR_RETURN(std::string system, DecodeText(options.system.value_or(""), "the system message"));
  ASSIGN_OR_RETURN(std::string given_template, ReadTemplateSource(options.chat_template));
  std::optional<OrderedJson> schema;
  if (options.json_schema) {
    ASSIGN_OR_RETURN(schema.emplace(), ReadSchema(*options.json_schema));
  }
  ASSIGN_OR_RETURN(MediaList media, ReadMedia(options.media));
  // The prompt is read last, since it takes the piped input if no flag did.
  ASSIGN_OR_RETURN(const std::string prompt, chat ? std::string() : GatherPrompt(options));

  ASSIGN_OR_RETURN(Responder responder, Responder::Open(options, std::move(schema)));
  if (options.raw) return Continue(responder, prompt, media);
  if (!options.system) system = responder.stored().system_prompt;
  if (given_template.empty()) given_template = responder.stored().chat_template;
  std::optional<ChatTemplate> chat_template;
  if (!given_template.empty() || !responder.tokenizer().chat_templates().empty()) {
    ASSIGN_OR_RETURN(chat_template, ChooseTemplate(responder.tokenizer(), given_template, options));
  }
  if (!chat_template && (chat || !system.empty() || options.think)) {
    const char* const flag = options.think ? "--think" : "--system";
    return Invalid(options.model.name, " has no chat template, which ", chat ? "a chat" : flag,
                   " needs; give it only a prompt to continue, or give --chat-template FILE");
  }
  if (!chat_template) {
    Notice(Cat(options.model.name, " has no chat template, so it continues the prompt as plain text"));
    return Continue(responder, prompt, media);
  }

  if (options.think) RETURN_IF_ERROR(CheckThinkingSwitch(*chat_template, responder.tokenizer(), options));
  Conversation conversation = responder.StartConversation(*std::move(chat_template), system, options.think);
  if (chat) return Chat(responder, std::move(conversation), std::move(media));
  ASSIGN_OR_RETURN(const Conversation::Request request, conversation.Ask({prompt, std::move(media)}));
  return Answer(responder, request.prompt, Responder::Form::kChat);
}

}  // namespace gemcut::cli
