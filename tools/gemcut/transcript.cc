#include "tools/gemcut/transcript.h"

#include "absl/strings/escaping.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::cli {
namespace {

// The server goes by a file's bytes, and not by the type that it is given as.
OrderedJson ContentOf(const Conversation::Question& question) {
  if (question.media.empty()) return question.text;
  OrderedJson parts = OrderedJson::array();
  for (const std::shared_ptr<const Medium>& medium : question.media) {
    const std::string url = "data:application/octet-stream;base64," + absl::Base64Escape(medium->bytes());
    const char* type = medium->modality() == Modality::Image ? "image_url" : "audio_url";
    parts.push_back({{"type", type}, {type, {{"url", url}}}});
  }
  parts.push_back({{"type", "text"}, {"text", question.text}});
  return parts;
}

}  // namespace

std::string TranscriptAsJson(const std::string& system, std::span<const Conversation::Turn> turns) {
  OrderedJson messages = OrderedJson::array();
  if (!system.empty()) messages.push_back({{"role", "system"}, {"content", system}});
  for (const Conversation::Turn& turn : turns) {
    messages.push_back({{"role", "user"}, {"content", ContentOf(turn.question)}});
    messages.push_back({{"role", "assistant"}, {"content", turn.answer}});
    if (!turn.thought.empty()) messages.back()["reasoning_content"] = turn.thought;
  }
  return OrderedJson{{"messages", messages}}.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

std::string TranscriptAsMarkdown(const std::string& system, std::span<const Conversation::Turn> turns) {
  std::string text = system.empty() ? "" : Cat("## System\n\n", system, "\n\n");
  for (const Conversation::Turn& turn : turns) {
    text += "## User\n\n";
    for (const std::shared_ptr<const Medium>& medium : turn.question.media)
      text += Cat("(", PartTypeOf(medium->modality()), ")\n\n");
    text += Cat(turn.question.text, "\n\n## Assistant\n\n", turn.answer, "\n\n");
  }
  return text;
}

}  // namespace gemcut::cli
