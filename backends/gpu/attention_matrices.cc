#include "backends/gpu/attention_matrices.h"

namespace gemcut::gpu {

AttentionMatrices::AttentionMatrices(Frame& frame, const CacheFormat& format, Memory weights, int64_t queries)
    : frame_(frame),
      format_(format),
      size_(frame.abilities().matrix_size),
      row_tiles_(queries / size_),
      weights_(weights),
      slice_(frame.Shared("", kPageTokens * kQuadsPerRun, kernel::F32(4))),
      products_(frame.Shared("", queries * kQuadsPerRun, kernel::F32(4))),
      subgroup_(frame.thread() / frame.SubgroupSize()) {
  // For the values, each subgroup takes one matrix's columns of a slice.
  GEMCUT_CHECK(queries % size_ == 0 && frame.threads() / frame.abilities().subgroup_size * size_ == kRunInputs);
}

// As [key][quad]. A quad past the head's last repeats it.
void AttentionMatrices::Stage(Val first_quad, llvm::function_ref<Vals(Val slot, Val quad)> read) const {
  For(frame_.thread(), kPageTokens * kQuadsPerRun, frame_.threads(), [&](Val i) {
    const Val quad = Min(first_quad + i % kQuadsPerRun, format_.layout().quads - 1);
    slice_.Store(i, read(i / kQuadsPerRun, quad));
  });
  frame_.Barrier();
}

void AttentionMatrices::Score(Val head, const Memory& staged_queries) const {
  const int64_t quads = format_.layout().quads;
  constexpr int64_t kKeyTiles = kPageTokens / kRunInputs;  // Of a subgroup.
  const Val first_key = subgroup_ * (kKeyTiles * size_);
  const auto multiply = [&](Val first_quad, Val quad, Vals sums) {
    for (int64_t column = 0; column < kKeyTiles; ++column) {
      const Val keys =
          matrices::LoadRight(size_, slice_, (first_key + column * size_) * kQuadsPerRun + quad, kQuadsPerRun);
      for (int64_t row = 0; row < row_tiles_; ++row) {
        const Val queries = matrices::LoadLeft(size_, staged_queries, first_quad + quad + row * size_ * quads, quads);
        sums[row * kKeyTiles + column] = matrices::MultiplyAdd(queries, keys, sums[row * kKeyTiles + column]);
      }
    }
    return sums;
  };
  const Vals dots = Fold(
      0, quads, kQuadsPerRun, Vals(row_tiles_ * kKeyTiles, matrices::Zeros(size_)), [&](Val first_quad, Vals sums) {
        Stage(first_quad, [&](Val slot, Val quad) { return format_.KeyQuad(head, slot, quad); });
        sums = Fold(0, Min(quads - first_quad, kQuadsPerRun), size_ / 4, sums,
                    [&](Val quad, const Vals& carried) { return multiply(first_quad, quad, carried); });
        frame_.Barrier();
        return sums;
      });
  for (int64_t i = 0; i < std::ssize(dots); ++i) {
    matrices::Store(weights_, first_key + (i / kKeyTiles * kPageTokens + i % kKeyTiles) * size_, kPageTokens, dots[i]);
  }
  frame_.Barrier();
}

// Which thread has which element of a matrix is not known, so each slice's products pass through shared memory.
Vals AttentionMatrices::AddValues(Val head, Val first_quad, int64_t quads, Val quad, const Vals& queries,
                                  const Vals& sums) const {
  const Val column = subgroup_ * (size_ / 4);
  const auto multiply = [&](Val key, Vals products) {
    const Val values = matrices::LoadRightByRows(size_, slice_, key * kQuadsPerRun + column, kQuadsPerRun);
    for (int64_t row = 0; row < row_tiles_; ++row) {
      const Val weights = matrices::LoadLeft(size_, weights_, key + row * size_ * kPageTokens, kPageTokens);
      products[row] = matrices::MultiplyAdd(weights, values, products[row]);
    }
    return products;
  };
  return Fold(first_quad, Min(first_quad + quads, format_.layout().quads), kQuadsPerRun, sums,
              [&](Val first, const Vals& carried) {
                Stage(first, [&](Val slot, Val staged) { return format_.ValueQuad(head, slot, staged); });
                const Vals products = Fold(0, kPageTokens, size_, Vals(row_tiles_, matrices::Zeros(size_)), multiply);
                for (int64_t row = 0; row < row_tiles_; ++row)
                  matrices::Store(products_, column + row * size_ * kQuadsPerRun, kQuadsPerRun, products[row]);
                frame_.Barrier();
                const auto collect = [&] {
                  Vals more;
                  for (const Val query : queries)
                    llvm::append_range(more, products_.Floats(4, query * kQuadsPerRun + quad % kQuadsPerRun));
                  for (const auto [x, sum] : llvm::zip_equal(more, carried)) x = sum + x;
                  return more;
                };
                return Provided(Equal(quad - quad % kQuadsPerRun, first), collect, carried);
              });
}

}  // namespace gemcut::gpu
