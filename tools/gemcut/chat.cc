#include "tools/gemcut/chat.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/sizes.h"
#include "tools/gemcut/chat_settings.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/line_editor.h"
#include "tools/gemcut/media_files.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/transcript.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

constexpr const char* kHelp =
    "/clear       forget the conversation\n"
    "/regen       answer the last message again\n"
    "/read FILE   put a text file before the next message\n"
    "/image FILE  the same for an image\n"
    "/audio FILE  the same for a sound\n"
    "/system TEXT replace the system message; \"\" removes it, and /system alone prints it\n"
    "/set NAME N  change a setting, such as temperature; no name shows them all\n"
    "/save FILE   write the conversation as JSON, or to a .md or .txt file as Markdown\n"
    "/help        show this\n"
    "/exit        leave, as Ctrl-D does\n"
    "Ctrl-C stops a reply. End a line with \\ to go on to another. Start a message with // to send one /.\n";

// Undoes what typing a path, or dropping a file on the terminal, adds to it.
std::filesystem::path TypedPath(std::string text) {
  if (std::error_code ignored; Exists(text, ignored)) return std::filesystem::path(".") / text;
  if (text.size() >= 2 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'')) {
    text = text.substr(1, text.size() - 2);
  }
  // A Mac's terminal escapes all of these, and others write a quote between quotes as '\''.
  absl::StrReplaceAll({{R"('\'')", "'"}}, &text);
  for (const char special : std::string_view(" '\"()[]{}&;!#$*?,<>|~=`")) {
    const std::string plain(1, special);
    if (special == ' ' || std::filesystem::path::preferred_separator == '/')
      absl::StrReplaceAll({{"\\" + plain, plain}}, &text);
  }
  return text == "-" ? "./-" : WithHomeExpanded(text);
}

class ChatLoop {
 public:
  ChatLoop(Responder& responder, Conversation conversation, MediaList media)
      : responder_(responder), conversation_(std::move(conversation)), media_(std::move(media)) {}

  absl::Status Run() {
    Notice(Cat("chatting with ", responder_.name(), "; /help lists the commands"));
    while (!done_) {
      ClearInterrupt();
      RETURN_IF_ERROR(CheckInterrupt());  // After that, only SIGTERM can fail this.
      const absl::StatusOr<std::optional<std::string>> line = editor_.ReadMessage();
      if (line.ok() && !*line) break;
      ClearInterrupt();  // A Ctrl-C from just before the prompt is not meant for this message.
      Report(line.ok() ? Handle(**line) : line.status());
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Handle(const std::string& line) {
    const std::string trimmed(absl::StripAsciiWhitespace(line));
    if (trimmed.empty()) return media_.empty() ? absl::OkStatus() : Send("");
    if (line.starts_with("//")) return Send(line.substr(1));
    if (const auto flag = MediaFlagFor(TypedPath(trimmed)))
      return Invalid("the message is only the name of a file; to attach it, write /", *flag, " ", trimmed);
    // "/etc/hosts is what?" is a message.
    const std::string word = trimmed.substr(0, trimmed.find_first_of(" \t\n"));
    if (!line.starts_with('/') || word.size() == 1 || !std::ranges::all_of(word.substr(1), absl::ascii_isalpha)) {
      return Send(line);
    }
    return Command(word, std::string(absl::StripAsciiWhitespace(trimmed.substr(word.size()))));
  }

  absl::Status Command(const std::string& name, const std::string& argument) {
    if (name == "/read") return Attach(argument);
    if (name == "/image" || name == "/audio") return AttachMedium(name, argument);
    if (name == "/regen") return Regenerate();
    if (name == "/system") return SetSystem(argument);
    if (name == "/set") return Set(argument);
    if (name == "/save") return Save(argument);
    if (name == "/clear") {
      conversation_.Clear();
      transcript_.clear();
      saved_.clear();
      attached_.clear();
      media_.clear();
      Notice("the conversation is cleared");
    } else if (name == "/help") {
      std::fputs(kHelp, stderr);
    } else if (name == "/exit" || name == "/quit" || name == "/bye") {
      done_ = true;
    } else {
      return Invalid("there is no command ", name, "; see /help, or start with // to send it as a message");
    }
    return absl::OkStatus();
  }

  absl::Status SetSystem(std::string text) {
    if (text.empty()) {
      Notice(conversation_.system().empty() ? "there is no system message"
                                            : Cat("the system message is: ", conversation_.system()));
      return absl::OkStatus();
    }
    if (text.size() >= 2 && text.front() == '"' && text.find('"', 1) == text.size() - 1)
      text = text.substr(1, text.size() - 2);
    Notice(text.empty() ? "the system message is removed" : "the system message is set");
    conversation_.set_system(std::move(text));
    return absl::OkStatus();
  }

  absl::Status Set(const std::string& words) {
    if (words.empty()) {
      std::fputs(DescribeSettings(responder_.options()).c_str(), stderr);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(responder_.options(), WithSetting(responder_.options(), words));
    conversation_.set_reply_room(responder_.reply_room());
    Notice(Cat("set ", words));
    return absl::OkStatus();
  }

  // It replaces only what it wrote of this conversation.
  absl::Status Save(const std::string& name) {
    if (name.empty()) return Invalid("/save has no file; write /save FILE");
    if (transcript_.empty()) return Invalid("there is nothing to save; send a message first");
    const std::filesystem::path path = TypedPath(name);
    if (HasEntry(path) && !AreOneFile(path, saved_)) return Invalid(name, " exists already; give another name");
    const auto format =
        path.extension() == ".md" || path.extension() == ".txt" ? TranscriptAsMarkdown : TranscriptAsJson;
    RETURN_IF_ERROR(WriteFile(path, AsBytes(format(conversation_.system(), transcript_))));
    saved_ = path;
    Notice(Cat("saved ", transcript_.size(), transcript_.size() == 1 ? " turn" : " turns", " to ", name));
    return absl::OkStatus();
  }

  absl::Status Attach(const std::string& name) {
    if (name.empty()) return Invalid("/read has no file; write /read FILE");
    ASSIGN_OR_RETURN(const std::string text, ReadText(TypedPath(name)));
    attached_ += WithoutLastLineEnd(text) + "\n\n";
    Notice(Cat(name, " (", FormatBytes(text.size()), ") goes with your next message"));
    return absl::OkStatus();
  }

  absl::Status AttachMedium(const std::string& command, const std::string& name) {
    if (name.empty()) return Invalid(command, " has no file; write ", command, " FILE");
    const MediaFile file = {.is_audio = command == "/audio", .path = TypedPath(name).string()};
    RETURN_IF_ERROR(responder_.media().CheckTakes(ModalityOf(file)));
    if (std::ssize(media_) == kMostMedia)
      return Invalid("a message may have ", kMostMedia, " images and sounds; send it first");
    ASSIGN_OR_RETURN(std::shared_ptr<const Medium> medium, ReadMedium(file));
    media_.push_back(std::move(medium));
    Notice(Cat(name, " goes with your next message, which may be empty"));
    return absl::OkStatus();
  }

  // What was attached goes even if the turn fails, or else one that is too long would fail every later message too.
  absl::Status Send(const std::string& message) {
    const bool has_files = !attached_.empty() || !media_.empty();
    const absl::StatusOr<bool> answered =
        TakeTurn(conversation_, {std::exchange(attached_, {}) + message, std::exchange(media_, {})});
    if (has_files && !answered.value_or(false)) Notice("the message's files are dropped with it; attach them again");
    return answered.status();
  }

  absl::Status Regenerate() {
    Conversation earlier = conversation_;
    const std::optional<Conversation::Question> question = earlier.TakeBack();
    if (!question) return Invalid("there is no reply to make again; send a message first");
    responder_.NextSeed();
    ASSIGN_OR_RETURN(const bool is_answered, TakeTurn(std::move(earlier), *question));
    if (is_answered) transcript_.erase(transcript_.end() - 2);
    return absl::OkStatus();
  }

  // `next` becomes the conversation once it has an answer, or the start of one. Returns whether it did.
  absl::StatusOr<bool> TakeTurn(Conversation next, const Conversation::Question& question) {
    ASSIGN_OR_RETURN(const Conversation::Request request, next.Ask(question));
    if (request.dropped_turns > 0) {
      Notice(Cat("the context is full, so the oldest ",
                 request.dropped_turns == 1 ? "turn is" : Cat(request.dropped_turns, " turns are"), " dropped"));
    }
    ASSIGN_OR_RETURN(Reply reply, responder_.Respond(request.prompt, Responder::Form::kChat));
    if (reply.outcome.finish == Finish::kCancelled && reply.text.empty()) {
      Notice(Cat("stopped before the ", reply.thought.empty() ? "reply" : "answer",
                 " began; the conversation is as it was"));
      return false;
    }
    transcript_.push_back({question, reply.text, reply.thought});
    next.Answer(std::move(reply.text), std::move(reply.thought));
    conversation_ = std::move(next);
    return true;
  }

  Responder& responder_;
  Conversation conversation_;
  std::vector<Conversation::Turn> transcript_;  // With the turns that the context has dropped.
  std::filesystem::path saved_;
  MediaList media_;  // For the next message, as `attached_` is.
  LineEditor editor_;
  std::string attached_;
  bool done_ = false;
};

}  // namespace

absl::Status Chat(Responder& responder, Conversation conversation, MediaList media) {
  return ChatLoop(responder, std::move(conversation), std::move(media)).Run();
}

}  // namespace gemcut::cli
