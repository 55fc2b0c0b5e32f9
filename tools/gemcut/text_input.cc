#include "tools/gemcut/text_input.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/program.h"
#include "runtime/platform/temporary_folder.h"
#include "runtime/platform/terminal.h"
#include "runtime/text/chat/chat_template.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/gemcut/console.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::string> ReadPipedInput() {
  if (!StandardInputIsReady(std::chrono::seconds(3)) && CheckInterrupt().ok()) {
    Notice(Cat("waiting for input; if there is none to come, add <", NullDeviceName(), " to the command"));
  }
  return ReadStandardInput(Tokenizer::kMaxTextBytes);
}

}  // namespace

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, LineEnds line_ends) {
  const bool piped = path == "-";
  ASSIGN_OR_RETURN(const std::string bytes, piped ? ReadPipedInput() : ReadFile(path, Tokenizer::kMaxTextBytes));
  return DecodeText(bytes, piped ? "the piped input" : path.string(), line_ends);
}

absl::StatusOr<TextList> ReadTextList(const std::vector<std::string>& arguments,
                                      const std::optional<std::string>& file) {
  TextList list;
  for (const std::string& argument : arguments) {
    ASSIGN_OR_RETURN(std::string text, DecodeText(argument, list.NameOf(list.texts.size()), LineEnds::kAsSaved));
    list.texts.push_back(std::move(text));
  }
  if (!arguments.empty()) return list;
  if (!file && IsTerminal(stdin)) return UsageError("there is no text; give some, or --file, or a pipe");
  const std::string path = file.value_or("-");
  list.file = path == "-" ? "the piped input" : path;
  ASSIGN_OR_RETURN(std::string text, ReadText(path));
  if (text.empty()) return Invalid(list.file, " is empty; give texts as arguments, or one on each line");
  const std::string lines = WithoutLastLineEnd(std::move(text));
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) list.texts.emplace_back(line);
  return list;
}

absl::StatusOr<std::string> ReadTemplateSource(const std::string& path) {
  if (path.empty()) return path;
  if (std::error_code ignored; ChatTemplate::IsName(path) && !std::filesystem::exists(path, ignored)) return path;
  ASSIGN_OR_RETURN(std::string source, ReadText(path));
  const std::string name = path == "-" ? "the piped input" : path;
  if (source.empty()) return Invalid(name, " is empty; give --chat-template a file that holds a Jinja template");
  if (path.ends_with(".json") && !nlohmann::json::accept(source)) {
    return Invalid(path, " is not valid JSON; correct it, or if it is Jinja, rename it");
  }
  if (const auto parsed = ChatTemplate::Parse(source); !parsed.ok())
    return Invalid(name, ": ", parsed.status().message());
  return source;
}

absl::StatusOr<std::string> FileForCompiler(const std::string& path) {
  static std::vector<std::unique_ptr<TemporaryFolder>> folders;
  std::error_code ignored;
  const bool is_descriptor = path == "-" || path == "/dev/stdin" || path.starts_with("/dev/fd/");
  if (!is_descriptor && !std::filesystem::is_other(path, ignored)) return path;
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  ASSIGN_OR_RETURN(folders.emplace_back(), TemporaryFolder::Create());
  const std::filesystem::path copy = *folders.back() / "piped input";
  RETURN_IF_ERROR(WriteFile(copy, AsBytes(text)));
  return copy.string();
}

std::string WithoutLastLineEnd(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

absl::StatusOr<std::vector<int32_t>> ParseIds(const std::string& list) {
  std::vector<int32_t> ids;
  for (const absl::string_view word : absl::StrSplit(list, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &ids.emplace_back())) {
      return UsageError("--ids has \"", word, "\", which is no token id; write them as in 2,17,5");
    }
  }
  if (ids.empty()) return UsageError("--ids is empty; write them as in 2,17,5");
  return ids;
}

}  // namespace gemcut::cli
