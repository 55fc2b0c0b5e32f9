#include "frontend/quantized/widths.h"

#include "frontend/checkpoint/errors.h"
#include "frontend/quantized/module.h"

namespace gemcut {
namespace {

absl::StatusOr<int> ReadBits(const Settings& settings, int otherwise) {
  const int64_t bits = settings.Integer("num_bits", 1, 64).value_or(otherwise);
  RETURN_IF_ERROR(settings.status());
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  return Unsupported(settings.path(), Cat(bits, "-bit integer weights"), kUseAnother);
}

}  // namespace

absl::StatusOr<WidthRules> WidthRules::Read(const Settings& quantization_config) {
  WidthRules widths;
  ASSIGN_OR_RETURN(widths.default_bits_, ReadBits(quantization_config, 4));
  const Settings rules = quantization_config.Under("module_quant_configs");
  const std::vector<std::string> patterns = rules.KeysInOrder();
  ASSIGN_OR_RETURN(widths.patterns_, NamePatterns::Compile(rules, "module_quant_configs", patterns));
  for (const std::string& pattern : patterns) {
    ASSIGN_OR_RETURN(widths.bits_.emplace_back(), ReadBits(rules.Under(pattern), widths.default_bits_));
  }
  return widths;
}

absl::StatusOr<int> WidthRules::BitsOf(std::string_view module) {
  ASSIGN_OR_RETURN(const std::optional<size_t> rule, patterns_.Find(module));
  return rule ? bits_[*rule] : default_bits_;
}

}  // namespace gemcut
