#include "backends/cpu/attention/page_products.h"

#include <numeric>

#include "backends/kernel/math.h"

namespace gemcut::cpu {

using kernel::F32;

namespace {

// Its heads divide the group, and its sums take half the registers.
Tile TileForGroup(const Target& target, int64_t group) {
  int heads = target.schedule.query_heads_per_tile;
  while (group % heads != 0) --heads;
  const auto vectors = static_cast<int>(llvm::bit_floor<unsigned>(target.registers / 2 / heads));
  return {std::min<int>(vectors, kPageTokens / target.lanes), heads};
}

}  // namespace

PageProducts::PageProducts(const Target& target, ir::CacheType type, int64_t group)
    : PageProducts(target, type, TileForGroup(target, group)) {}

PageProducts::PageProducts(const Target& target, ir::CacheType type, Tile tile)
    : target_(target), format_(target, type), head_dim_(type.getHeadDim()), heads_(tile.rows), vectors_(tile.vectors) {}

// For each head, the sum over i of factors[head][i] * columns.load(i, vector), as [head][vector].
Vals PageProducts::Multiply(Val begin, Val end, const PerKey& factors, const Columns& columns) const {
  const int vectors = columns.vectors;
  const int64_t bytes = vectors * columns.lanes * format_.layout().element_bytes;
  const Vals zeros(heads_ * vectors, kernel::Broadcast(F32(columns.lanes), 0));
  return kernel::Fold("term", begin, end, 1, zeros, [&](Val i, Vals sums) {
    for (int64_t at = 0; columns.upcoming.value() && at < bytes; at += kCacheLineBytes) {
      Prefetch(columns.upcoming + i * bytes + at);
    }
    // The operands of the tile's shorter side stay in registers while the others pass.
    Vals x(heads_), stored(vectors);
    for (int k = 0; k < heads_ * vectors; ++k) {
      const int h = heads_ <= vectors ? k % heads_ : k / vectors;
      const int v = heads_ <= vectors ? k / heads_ : k % vectors;
      if (!stored[v].value()) stored[v] = columns.load(i, v);
      if (!x[h].value()) x[h] = Load(F32(), factors.start + factors.head_stride * h + i * 4);
      sums[h * vectors + v] = MultiplyAdd(target_, stored[v], x[h], sums[h * vectors + v]);
    }
    return sums;
  });
}

void PageProducts::MultiplyKeys(Val page, Val begin, Val end, Val queries, const PerKey& scores, Val upcoming) const {
  const int lanes = target_.lanes;
  kernel::For("key", begin - begin % (vectors_ * lanes), end, vectors_ * lanes, [&](Val key) {
    const auto load = [&](Val i, int v) { return format_.LoadKeys(page, key, v * lanes, i, lanes); };
    const Val ahead = upcoming.value() ? upcoming + key * (head_dim_ * format_.layout().element_bytes) : Val();
    const Vals sums = Multiply(0, head_dim_, {queries, head_dim_ * 4}, {vectors_, lanes, load, ahead});
    for (int i = 0; i < std::ssize(sums); ++i) {
      StoreAt(scores.start + scores.head_stride * (i / vectors_) + key * 4, i % vectors_ * lanes, sums[i]);
    }
  });
}

void PageProducts::MultiplyValues(Val page, Val begin, Val end, const PerKey& probabilities, Val output, Merge merge,
                                  Val upcoming) const {
  const auto emit_tile = [&](Val first, int vectors, int lanes) {
    const auto load = [&](Val slot, int v) { return format_.LoadValues(page, slot, first + v * lanes, lanes); };
    const Val ahead = upcoming.value() ? upcoming + first * (kPageTokens * format_.layout().element_bytes) : Val();
    const Vals sums = Multiply(begin, end, probabilities, {vectors, lanes, load, ahead});
    for (int i = 0; i < std::ssize(sums); ++i) {
      const Val at = output + first * 4 + (i / vectors * head_dim_ + i % vectors * lanes) * 4;
      Store(at, merge(i / vectors, Load(F32(lanes), at), sums[i]));
    }
  };
  ForEachVector(head_dim_, vectors_ * target_.lanes, [&](Val first, int elements) {
    const int rest = elements % target_.lanes;
    if (elements > rest) emit_tile(first, elements / target_.lanes, target_.lanes);
    if (rest != 0) emit_tile(first + (elements - rest), 1, rest);
  });
}

Val PageProducts::AreValuesFinite(Val page, Val begin, Val end) const {
  const int lanes = std::gcd(static_cast<int>(head_dim_), target_.lanes);
  const Vals zeros_or_nans =
      kernel::Fold("slot", begin, end, 1, {kernel::Broadcast(F32(lanes), 0)}, [&](Val slot, const Vals& so_far) {
        return kernel::Fold("element", 0, head_dim_, lanes, so_far, [&](Val i, const Vals& sum) {
          return Vals{sum[0] + format_.LoadValues(page, slot, i, lanes) * 0};
        });
      });
  return Equal(Sum(zeros_or_nans[0]), 0);
}

}  // namespace gemcut::cpu
