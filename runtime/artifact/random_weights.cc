#include "runtime/artifact/random_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/platform/arithmetic.h"
#include "runtime/platform/options.h"

namespace gemcut {
namespace {

constexpr int64_t kNoiseWords = 512, kNoiseBytes = 8 * kNoiseWords;

uint64_t NoiseWord(uint64_t index) { return SplitMix64(index * kSplitMixStride); }

}  // namespace

void GenerateWeight(Bytes pattern, uint64_t seed, int64_t offset, std::span<std::byte> out) {
  const int64_t period = std::ssize(pattern) / 2;
  const uint64_t first_word = NoiseWord(seed + 1);
  std::array<uint64_t, kNoiseWords> words;
  while (!out.empty()) {
    const int64_t place = offset % period, skipped = offset % 8;
    const int64_t size = std::min<int64_t>({std::ssize(out), period - place, kNoiseBytes - skipped});
    for (int64_t i = 0; 8 * i < skipped + size; ++i) words[i] = NoiseWord(first_word + offset / 8 + i);
    const std::byte* noise = reinterpret_cast<const std::byte*>(words.data()) + skipped;
    const std::byte *low = &pattern[place], *high = low + period;
    std::byte* bytes = out.data();
    for (int64_t i = 0; i < size; ++i) bytes[i] = (low[i] & ~noise[i]) | (high[i] & noise[i]);
    offset += size;
    out = out.subspan(size);
  }
}

void ReadWeight(const Artifact& artifact, const schema::Weight& weight, int64_t offset, std::span<std::byte> out) {
  if (!artifact.manifest().random_weights()) {
    std::memcpy(out.data(), artifact.weights().data() + weight.offset() + offset, out.size());
    return;
  }
  GenerateWeight(artifact.weights().subspan(weight.pattern_offset(), weight.pattern_size()), weight.offset(), offset,
                 out);
}

uint64_t SizeWithWeights(const Artifact& artifact) {
  if (!artifact.manifest().random_weights()) return artifact.size();
  const schema::Target* cpu = FirstCpuTarget(artifact.manifest());
  uint64_t end = 0;
  for (const schema::Target* target : *artifact.manifest().targets()) {
    if (cpu != nullptr && target != cpu) continue;  // Real weights would be stored for the CPU alone.
    for (const schema::Weight* weight : *target->weights()) {
      if (weight->slot_shape() == nullptr) end = std::max(end, weight->offset() + weight->size());
    }
  }
  return artifact.size() - artifact.weights().size() + end;
}

absl::Status CheckWeightsAreReal(const Artifact& artifact) {
  if (!artifact.manifest().random_weights()) return absl::OkStatus();
  return Invalid(artifact.path(), " has random weights, so its results would mean nothing; it is only for `gemcut ",
                 "bench`, `profile` and `tune`, so compile the whole checkpoint",
                 IsCommandLine() ? Cat(" without ", OptionName(Option::kCompileRandomWeights)) : " with its weights");
}

}  // namespace gemcut
