#include "runtime/devices/cpu/generated_weights.h"

#include <algorithm>

#include "runtime/artifact/random_weights.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/resources.h"
#include "runtime/platform/sizes.h"

namespace gemcut {

absl::StatusOr<std::unique_ptr<Pages>> GenerateWeights(const Artifact& artifact, const schema::Target& target,
                                                       const std::vector<bool>& wanted, ThreadPool& pool) {
  constexpr int64_t kItemBytes = int64_t{1} << 20;
  std::vector<const schema::Weight*> weights;
  int64_t total = 0, end = 0;
  for (uint32_t index = 0; index < wanted.size(); ++index) {
    if (!wanted[index]) continue;
    const schema::Weight& weight = *weights.emplace_back(target.weights()->Get(index));
    total += static_cast<int64_t>(weight.size());
    end = std::max(end, static_cast<int64_t>(weight.offset() + weight.size()));
  }
  // Unlike a file's pages, these cannot be dropped and read again.
  if (const int64_t usable = UsableMemory(); total > usable) {
    return absl::ResourceExhaustedError(Cat("the random weights take ", FormatBytes(total),
                                            ", and this process may use ", FormatBytes(usable),
                                            " of memory; choose a smaller model or quantization"));
  }
  ASSIGN_OR_RETURN(auto pages, Pages::Reserve(end));
  int64_t done = 0;
  for (const schema::Weight* weight : weights) {
    RETURN_IF_ERROR(CheckInterrupt());
    const auto size = static_cast<int64_t>(weight->size());
    ReportProgress("weights", std::exchange(done, done + size), total);
    const std::span bytes(pages->data() + weight->offset(), size);
    pool.Run(CeilDiv(size, kItemBytes), [&](int64_t item, int /*thread*/) {
      const int64_t first = item * kItemBytes;
      ReadWeight(artifact, *weight, first, bytes.subspan(first, std::min(kItemBytes, size - first)));
    });
  }
  ReportProgress("weights", total, total);
  return pages;
}

}  // namespace gemcut
