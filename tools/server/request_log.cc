#include "tools/server/request_log.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace gemcut::server {
namespace {

// A client chooses its method and path, which must neither flood a log nor forge a line of it.
std::string AsWord(std::string_view text) {
  std::string word(text.substr(0, 64));
  std::ranges::replace_if(word, [](char c) { return !absl::ascii_isgraph(c); }, '?');
  return word;
}

}  // namespace

std::string LogLine(const Head& head, int status, const service::RequestRecord& record, double seconds) {
  std::string line = absl::StrFormat("%s %s %s in %.3f s", AsWord(head.method), AsWord(head.path),
                                     status == 0 ? "-" : Cat(status), seconds);
  if (!record.model.empty()) line += Cat(" by ", record.model);
  if (const std::optional<service::Usage>& usage = record.usage) {
    line += absl::StrFormat(": prompt of %d tokens (%d cached) in %.3f s, reply of %d in %.3f s", usage->prompt_tokens,
                            usage->cached_tokens, usage->prompt_seconds, usage->reply_tokens, usage->reply_seconds);
  }
  return record.cause.empty() ? line : Cat(line, ": ", record.cause);
}

}  // namespace gemcut::server
