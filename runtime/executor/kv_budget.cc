#include "runtime/executor/kv_budget.h"

#include "runtime/artifact/artifact.h"
#include "runtime/executor/memory_needed.h"
#include "runtime/executor/step_checks.h"
#include "runtime/kv/kv_pages.h"
#include "runtime/platform/options.h"
#include "runtime/platform/resources.h"
#include "runtime/platform/sizes.h"

namespace gemcut {
namespace {

// What is left of a pool after one full context is divided as conversations of this length would use it.
constexpr int64_t kUsualTokens = 2048;

int64_t PagesOfOne(int64_t window, const schema::Target& target, const StepOptions& options) {
  const int64_t chunk = options.chunk == 0 ? options.context_size : std::max(options.chunk, options.longest_block);
  return KvPages::MostInUse(window, target.page_tokens(), options.context_size, chunk);
}

// One sequence needs a spare page, to copy a page that is shared only in part.
int64_t LeastPages(int64_t window, const schema::Target& target, const StepOptions& options) {
  return PagesOfOne(window, target, options) + 1;
}

int64_t UsualPages(int64_t window, const schema::Target& target, const StepOptions& options) {
  const int64_t whole = CeilDiv(std::min(kUsualTokens, options.context_size), target.page_tokens());
  return window == 0 ? whole : std::min(whole, CeilDiv(window, target.page_tokens()) + 2);
}

// Without a pool, even a sliding layer reserves pages for the whole context, though it touches few.
int64_t WholePages(int64_t /*window*/, const schema::Target& target, const StepOptions& options) {
  return CeilDiv(options.context_size, target.page_tokens());
}

int64_t BytesOfAll(decltype(&UsualPages) pages, const schema::Target& target, const StepOptions& options) {
  int64_t bytes = 0;
  for (const schema::Cache* cache : *target.caches()) {
    bytes += pages(cache->window(), target, options) * static_cast<int64_t>(cache->page_bytes());
  }
  return bytes;
}

}  // namespace

// A tower has either a budget of soft tokens or a fixed size.
int64_t LongestBlock(const schema::Manifest& manifest) {
  const schema::Tower* tower = FindTower(manifest, schema::Modality::Image);
  if (tower == nullptr || !tower->is_bidirectional() || tower->image() == nullptr) return 0;
  const schema::ImageProcessor& image = *tower->image();
  const int64_t cells = image.side() / std::max<int64_t>(1, int64_t{image.patch_size()} * image.cell_size());
  return std::max<int64_t>(image.max_soft_tokens(), cells * cells);
}

int64_t LeastPool(const schema::Target& target, const StepOptions& options) {
  return BytesOfAll(LeastPages, target, options);
}

int64_t PagesFor(int64_t window, const schema::Target& target, const StepOptions& options) {
  if (options.pool_bytes) {
    constexpr double kMostPages = 1 << 22;
    const double conversations = static_cast<double>(*options.pool_bytes - LeastPool(target, options)) /
                                 static_cast<double>(BytesOfAll(UsualPages, target, options));
    const double spare = conversations * static_cast<double>(UsualPages(window, target, options));
    return LeastPages(window, target, options) + static_cast<int64_t>(std::min(spare, kMostPages));
  }
  const int64_t pages = options.sequences * PagesOfOne(window, target, options);
  if (options.most_tokens == 0) return pages;
  return std::min(pages, CeilDiv(options.most_tokens, target.page_tokens()) + options.sequences);
}

absl::StatusOr<KvCache> CreateKvCache(const schema::Target& target, const StepOptions& options) {
  const auto capacity = [&](int64_t window) { return options.pool_bytes ? PagesFor(window, target, options) : 0; };
  return KvCache::Create(target, options.sequences, options.context_size, capacity);
}

absl::StatusOr<StepOptions> WithPoolSized(StepOptions options, const schema::Target& target, int64_t device_memory) {
  if (!options.pool_bytes) return options;
  const bool is_given = *options.pool_bytes != 0;
  if (options.memory != 0) device_memory = std::min(device_memory, options.memory);
  const int64_t bytes = is_given ? *options.pool_bytes : device_memory / 4;
  const int64_t spare = device_memory / 5 * 4 - WeightBytesOf(target, options.adapter_slots) - kBufferBudget;
  const auto allowed = [&] {
    return is_given || options.context_size > kAgentContext ? bytes : std::max(bytes, spare);
  };
  while (LeastPool(target, options) > allowed() && options.ShrinkContext()) continue;
  const int64_t least = LeastPool(target, options);
  if (is_given && bytes < least) {
    return absl::ResourceExhaustedError(Cat("a context of ", options.context_size, " tokens needs ", FormatBytes(least),
                                            ", and ", OptionName(Option::kKvMemory), " is ", FormatBytes(bytes),
                                            "; raise it, or lower ", OptionName(Option::kContextSize)));
  }
  // The default pool is at most a full context for each sequence, and as much again for the prefix cache.
  options.pool_bytes = is_given ? bytes : std::clamp(bytes, least, 2 * options.sequences * least);
  return options;
}

absl::StatusOr<StepOptions> WithHostCacheSized(StepOptions options, const schema::Target& target) {
  if (options.pool_bytes) return WithPoolSized(std::move(options), target, UsableMemory());
  const int64_t room = AddressSpaceLeft() / 2;  // The rest is for a step's buffers, threads and the heap.
  while (options.sequences * BytesOfAll(WholePages, target, options) > room && options.ShrinkContext()) continue;
  return options;
}

}  // namespace gemcut
