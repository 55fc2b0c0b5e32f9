#include "frontend/quantized/name_patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

constexpr uint32_t kHeapKibibytes = 4096;

PCRE2_SPTR Units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

// Returns null for an invalid pattern. Each of the pattern's items calls CountStep, because PCRE2's own limit restarts
// at every position of every name.
std::shared_ptr<pcre2_code> CompileOne(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  return {pcre2_compile(Units(pattern), pattern.size(), PCRE2_AUTO_CALLOUT, &error, &offset, nullptr), pcre2_code_free};
}

// One item may scan the whole name.
int CountStep(pcre2_callout_block* block, void* counter) {
  int64_t& steps = *static_cast<int64_t*>(counter);
  steps += 1 + static_cast<int64_t>(block->subject_length / 64);
  return steps > kMaxPatternSteps ? PCRE2_ERROR_CALLOUT : 0;
}

}  // namespace

absl::StatusOr<NamePatterns> NamePatterns::Compile(const Settings& source, std::string key,
                                                   const std::vector<std::string>& patterns) {
  if (patterns.size() > kMaxQuantizationRules)
    return OverLimit(source.path(), key, patterns.size(), kMaxQuantizationRules);
  NamePatterns compiled;
  for (const std::string& pattern : patterns) {
    if (pattern.size() > kMaxPatternBytes)
      return OverLimit(source.path(), "bytes of pattern", pattern.size(), kMaxPatternBytes);
    if (!compiled.patterns_.emplace_back(CompileOne(pattern))) {
      source.Reject(Cat(Quoted(pattern), " in ", key, " is not a regular expression"));
    }
  }
  RETURN_IF_ERROR(source.status());
  compiled.path_ = source.path();
  compiled.key_ = std::move(key);
  return compiled;
}

absl::StatusOr<std::optional<size_t>> NamePatterns::Find(std::string_view name) {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_callout(context.get(), CountStep, &steps_);
  pcre2_set_heap_limit(context.get(), kHeapKibibytes);
  std::optional<size_t> found;
  size_t earliest = std::string_view::npos;
  for (size_t i = 0; i < patterns_.size(); ++i) {
    const int result = pcre2_match(patterns_[i].get(), Units(name), name.size(), 0, 0, match.get(), context.get());
    steps_ += 1 + std::ssize(name) / 64;
    if (steps_ > kMaxPatternSteps || (result < 0 && result != PCRE2_ERROR_NOMATCH)) {
      return Invalid("in ", path_, ", the patterns in ", key_,
                     " take too long to match; simplify them, or download it again");
    }
    if (result < 0 || pcre2_get_startchar(match.get()) >= earliest) continue;
    earliest = pcre2_get_startchar(match.get());
    found = i;
  }
  return found;
}

}  // namespace gemcut
