#include "ir/encodings/mixes.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "runtime/platform/status.h"

namespace gemcut {
namespace {

constexpr Mix kMixes[] = {{"q4_0", "q4_0", "q4_0", "q8_0"},
                          {"q4_k_m", "q4_k", "q6_k", "q6_k"},
                          {"q5_k_m", "q5_k", "q6_k", "q6_k"},
                          {"q6_k", "q6_k", "q6_k", "q6_k"},
                          {"q8_0", "q8_0", "q8_0", "q8_0"}};

// As llama.cpp chooses them: the first and the last eighth of the layers, and every third between.
bool IsSensitive(const MatrixPlace& place) {
  const auto is_named = [&](std::string_view part) { return place.name.find(part) != std::string_view::npos; };
  const int64_t first = place.layers / 8;
  const bool is_value = is_named("v_proj") || is_named("self.value");
  const bool is_down =
      is_named("down_proj") || is_named("mlp.c_proj") || (is_named("output.dense") && !is_named("attention"));
  return (is_value || is_down) &&
         (place.layer < first || place.layer >= 7 * place.layers / 8 || (place.layer - first) % 3 == 2);
}

}  // namespace

std::optional<double> ParseBits(const std::string& text) {
  double bits = 0;
  return absl::SimpleAtod(text, &bits) ? std::optional(bits) : std::nullopt;
}

std::string FaultInQuantize(const std::string& text) {
  const double bits = ParseBits(text).value_or(0);
  if (FindMix(text) != nullptr || (bits >= kLeastBits && bits <= kMostBits)) return "";
  std::string names;
  for (const Mix& mix : kMixes) names += Cat(", ", mix.name);
  return Cat("cannot quantize to \"", text, "\"; give the bits for each weight, from ", kLeastBits, " to ", kMostBits,
             " as in 4.5, or one of", names.substr(1));
}

const Encoding& WithShortBlocks(std::string_view encoding) {
  return *FindEncoding(encoding == "q4_k"   ? "q5_0"
                       : encoding == "q5_k" ? "q5_1"
                       : encoding == "q6_k" ? "q8_0"
                                            : encoding);
}

const Encoding* Mix::EncodingFor(const MatrixPlace& place) const {
  const std::string_view wanted = place.faces_vocabulary ? vocabulary : IsSensitive(place) ? sensitive : body;
  for (const Encoding* encoding : {FindEncoding(wanted), &WithShortBlocks(wanted)}) {
    if (place.columns % encoding->block_size == 0) return encoding;
  }
  return nullptr;
}

std::span<const Mix> AllMixes() { return kMixes; }

const Mix* FindMix(std::string_view name) {
  const Mix* found = std::ranges::find(kMixes, name, &Mix::name);
  return found == std::end(kMixes) ? nullptr : found;
}

}  // namespace gemcut
