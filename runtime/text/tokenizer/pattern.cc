#include "runtime/text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstdint>
#include <limits>
#include <string>

namespace gemcut {
namespace {

PCRE2_SPTR Units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string Describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Backtracking takes one step for each space, so a long run of spaces would exceed the default match limit.
pcre2_match_context* UnlimitedContext() {
  static pcre2_match_context* const context = [] {
    pcre2_match_context* created = pcre2_match_context_create(nullptr);
    pcre2_set_match_limit(created, std::numeric_limits<uint32_t>::max());
    return created;
  }();
  return context;
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Compile(std::string_view source) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C;
  pcre2_code* code = pcre2_compile(Units(source), source.size(), kOptions, &error, &offset, nullptr);
  if (code == nullptr) {
    return Invalid("PCRE2 rejects the tokenizer's pattern (", Describe(error),
                   "); use PCRE2 10.40 or later, and compile the model again");
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where there is no JIT, matching interprets the pattern.
  Pattern pattern;
  pattern.code_ = {code, pcre2_code_free};
  return pattern;
}

absl::Status Pattern::Split(std::string_view text, absl::FunctionRef<absl::Status(std::string_view)> visit) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  size_t done = 0;
  while (done < text.size()) {
    const int result = pcre2_match(code_.get(), Units(text), text.size(), done, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
                                   match.get(), UnlimitedContext());
    if (result == PCRE2_ERROR_NOMATCH) return visit(text.substr(done));
    if (result < 0) return Invalid("cannot split the text into words (", Describe(result), "); pass less at a time");
    const PCRE2_SIZE* range = pcre2_get_ovector_pointer(match.get());
    if (range[0] > done) RETURN_IF_ERROR(visit(text.substr(done, range[0] - done)));
    RETURN_IF_ERROR(visit(text.substr(range[0], range[1] - range[0])));
    done = range[1];
  }
  return absl::OkStatus();
}

}  // namespace gemcut
