#include "frontend/checkpoint/packed_widths.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/packed_module.h"

namespace gemcut {
namespace {

constexpr uint32_t kHeapKibibytes = 4096;

PCRE2_SPTR Units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

absl::StatusOr<int> ReadBits(const Settings& settings, int otherwise) {
  const int64_t bits = settings.Integer("num_bits", 1, 64).value_or(otherwise);
  RETURN_IF_ERROR(settings.status());
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  return Unsupported(settings.path(), Cat(bits, "-bit integer weights"), kUseAnother);
}

// Null if it is not a regular expression. Each of its items calls CountStep, as PCRE2's own limit starts afresh at
// every position of every name.
std::shared_ptr<pcre2_code> Compile(std::string_view pattern) {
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

absl::StatusOr<WidthRules> WidthRules::Read(const Settings& quantization_config) {
  WidthRules widths;
  widths.path_ = quantization_config.path();
  ASSIGN_OR_RETURN(widths.default_bits_, ReadBits(quantization_config, 4));
  const Settings rules = quantization_config.Under("module_quant_configs");
  const std::vector<std::string> patterns = rules.KeysInOrder();
  if (patterns.size() > kMaxQuantizationRules)
    return OverLimit(widths.path_, "module_quant_configs", patterns.size(), kMaxQuantizationRules);
  for (const std::string& pattern : patterns) {
    if (pattern.size() > kMaxPatternBytes)
      return OverLimit(widths.path_, "bytes of pattern", pattern.size(), kMaxPatternBytes);
    ASSIGN_OR_RETURN(const int bits, ReadBits(rules.Under(pattern), widths.default_bits_));
    widths.rules_.push_back({Compile(pattern), bits});
    if (!widths.rules_.back().pattern)
      rules.Reject(Cat(Quoted(pattern), " in module_quant_configs is not a regular expression"));
  }
  RETURN_IF_ERROR(rules.status());
  return widths;
}

absl::StatusOr<int> WidthRules::BitsOf(std::string_view module) {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_callout(context.get(), CountStep, &steps_);
  pcre2_set_heap_limit(context.get(), kHeapKibibytes);
  int bits = default_bits_;
  size_t earliest = std::string_view::npos;
  for (const Rule& rule : rules_) {
    const int result = pcre2_match(rule.pattern.get(), Units(module), module.size(), 0, 0, match.get(), context.get());
    steps_ += 1 + std::ssize(module) / 64;
    if (steps_ > kMaxPatternSteps || (result < 0 && result != PCRE2_ERROR_NOMATCH)) {
      return Invalid(
          "in ", path_,
          ", the patterns in module_quant_configs take too long to match; simplify them, or download it again");
    }
    if (result < 0 || pcre2_get_startchar(match.get()) >= earliest) continue;
    earliest = pcre2_get_startchar(match.get());
    bits = rule.bits;
  }
  return bits;
}

}  // namespace gemcut
