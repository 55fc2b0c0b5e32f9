#include "tools/cli/text_input.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/terminal.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/cli/console.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::string> FromUtf16(std::string_view bytes, bool big_endian, std::string_view name) {
  const auto damaged = [&] { return Invalid(name, " starts as UTF-16 but is damaged; save it again as UTF-8"); };
  if (bytes.size() % 2 != 0) return damaged();
  const auto take_unit = [&] {
    const auto first = static_cast<uint8_t>(bytes[0]);
    const auto second = static_cast<uint8_t>(bytes[1]);
    bytes.remove_prefix(2);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  while (!bytes.empty()) {
    int32_t code = take_unit();
    if ((code & 0xF800) == 0xD800) {
      const int32_t low = bytes.empty() ? 0 : take_unit();
      if (code >= 0xDC00 || (low & 0xFC00) != 0xDC00) return damaged();
      code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
    }
    std::array<uint8_t, 4> encoded;
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(code, encoded.data()));
  }
  return text;
}

absl::Status CheckUtf8(std::string_view text, std::string_view name) {
  for (size_t at = 0; at < text.size();) {
    int32_t code = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data()) + at;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - at), &code);
    if (length < 0 || code == 0) {
      return Invalid(name, " is not UTF-8 text: line ", 1 + std::ranges::count(text.substr(0, at), '\n'),
                     " has the byte 0x", absl::Hex(*bytes, absl::kZeroPad2), "; save it as UTF-8");
    }
    at += length;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadPipedInput() {
  if (!StandardInputIsReady(std::chrono::seconds(3)) && CheckInterrupt().ok()) {
    Notice("waiting for input; if there is none to come, add </dev/null to the command");
  }
  return ReadStandardInput(Tokenizer::kMaxTextBytes);
}

}  // namespace

absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name, LineEnds line_ends) {
  std::string text;
  if (const bool big_endian = bytes.starts_with("\xFE\xFF"); big_endian || bytes.starts_with("\xFF\xFE")) {
    ASSIGN_OR_RETURN(text, FromUtf16(bytes.substr(2), big_endian, name));
  } else {
    text = bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  }
  RETURN_IF_ERROR(CheckUtf8(text, name));
  if (line_ends == LineEnds::kAsSaved) return text;
  absl::StrReplaceAll({{"\r\n", "\n"}}, &text);
  std::ranges::replace(text, '\r', '\n');
  return text;
}

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, LineEnds line_ends) {
  const bool piped = path == "-";
  ASSIGN_OR_RETURN(const std::string bytes, piped ? ReadPipedInput() : ReadFile(path, Tokenizer::kMaxTextBytes));
  return DecodeText(bytes, piped ? "the piped input" : path.string(), line_ends);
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
