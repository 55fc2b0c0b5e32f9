#include "tools/gemcut/stored_defaults.h"

#include "frontend/tokenizer/read_tokenizer.h"
#include "runtime/text/chat/conversation.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sampling_flags.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {

absl::StatusOr<std::optional<schema::DefaultsT>> ReadDefaultsFlags(const CompileOptions& options) {
  const SamplingFlags& sampling = options.sampling;
  if (options.system.empty() && options.chat_template.empty() && sampling == SamplingFlags()) return std::nullopt;
  if (options.output.empty() || !options.model.compile_to.empty()) {
    return UsageError("only an artifact that -o names stores a system prompt, a chat template or sampling flags; ",
                      options.model.compile_to.empty() ? "give -o" : "leave them out, or leave out --compile-to");
  }
  if (options.model.random_weights) {
    return UsageError("--random-weights gives no replies, so it stores no system prompt, chat template or sampling ",
                      "flags; leave those out");
  }
  RETURN_IF_ERROR(CheckSamplingFlags(sampling));
  schema::DefaultsT defaults = {.temperature = sampling.temperature,
                                .top_k = sampling.top_k,
                                .top_p = sampling.top_p,
                                .min_p = sampling.min_p,
                                .repeat_penalty = sampling.repeat_penalty,
                                .repeat_window = sampling.repeat_window,
                                .presence_penalty = sampling.presence_penalty,
                                .frequency_penalty = sampling.frequency_penalty,
                                .max_tokens = sampling.max_tokens,
                                .stop_strings = sampling.stop_strings};
  std::erase(defaults.stop_strings, "");
  ASSIGN_OR_RETURN(defaults.system_prompt, DecodeText(options.system, "the system message"));
  ASSIGN_OR_RETURN(defaults.chat_template, ReadTemplateSource(options.chat_template));
  return defaults;
}

absl::Status CheckDefaultsSuit(const schema::DefaultsT& defaults, const std::filesystem::path& checkpoint,
                               const CompileOptions& options) {
  const std::string& name = options.model.name;
  ASSIGN_OR_RETURN(const Checkpoint opened, OpenCheckpointFor(checkpoint, options.model));
  if (opened.config.embedding) {
    return Invalid(name,
                   " is an encoder, which neither chats nor samples; leave out --system, --chat-template and the ",
                   "sampling flags");
  }
  ASSIGN_OR_RETURN(const std::string bytes, ReadTokenizer(opened));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(AsBytes(bytes), options.model));
  if (defaults.system_prompt.empty() && defaults.chat_template.empty()) return absl::OkStatus();
  if (defaults.chat_template.empty() && tokenizer.chat_templates().empty()) {
    return Invalid(name, " has no chat template, which --system needs; give --chat-template too");
  }
  const absl::StatusOr<ChatTemplate> chat =
      ChatTemplate::Choose(tokenizer.chat_templates(), defaults.chat_template, /*with_tools=*/false,
                           {.special_tokens = tokenizer.template_variables()});
  if (!chat.ok()) {
    return Invalid(options.chat_template.empty() ? name : options.chat_template, ": ", chat.status().message());
  }
  if (defaults.system_prompt.empty()) return absl::OkStatus();
  Conversation trial(tokenizer, *chat,
                     {.system = defaults.system_prompt, .context_size = opened.config.context_length});
  const absl::Status asked = trial.Ask({"Why?"}).status();
  if (asked.ok()) return absl::OkStatus();
  return Invalid("no chat could start with this system prompt, since ", CauseOf(asked), "; change --system");
}

absl::Status WriteDefaults(const schema::DefaultsT& defaults, const std::filesystem::path& file) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Defaults::Pack(builder, &defaults));
  return WriteFile(file, std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize())));
}

}  // namespace gemcut::cli
