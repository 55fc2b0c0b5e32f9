// The matrix-vector product, for a few rows. It is bound by reading the weights.
//
// A cluster of threads takes one panel. Each thread takes one row of the panel and every few subblocks, so that a
// subgroup's loads are coalesced. The clusters do not depend on the number of rows, so the result is batch-invariant.
#include "backends/gpu/matmul/kernels.h"
#include "backends/gpu/matmul/linear.h"
#include "backends/gpu/simt/bytes.h"
#include "backends/gpu/simt/clusters.h"

namespace gemcut::gpu {
namespace {

constexpr int kMaxPrefetchedWords = 24;

class MatvecKernel {
 public:
  MatvecKernel(Frame& frame, const Linear& linear, const MatvecSchedule& schedule, int rows)
      : frame_(frame),
        linear_(linear),
        rows_(rows),
        outputs_(schedule.outputs),
        cluster_size_(frame.threads() / (outputs_ / kPanelRows)),
        input_(linear.StoredInput()) {}

  // Loads each thread's first weights, which then arrive during the prologue. Floats would take too many registers.
  void Prefetch(Val tile) {
    int max = 0;
    for (const ProjectionGroup& group : linear_.groups()) max = std::max(max, FetchedWords(group));
    if (max > kMaxPrefetchedWords) return;
    prefetched_ = linear_.FromTile(tile, outputs_, Vals(max, I32(0)), [&](const ProjectionGroup& group, Val first) {
      std::vector<Matrix> matrices;
      for (const mlir::Value weights : group.weights) matrices.emplace_back(frame_, weights);
      const auto fetch = [&] { return Fetch(matrices, OwnRow(first), FirstSubblock()); };
      if (cluster_size_ / kPanelRows <= linear_.subblocks()) return fetch();
      return IfElse(FirstSubblock() < linear_.subblocks(), fetch, Vals(FetchedWords(group), I32(0)));
    });
  }

  // Leaves the input in shared memory. The first workgroup also stores what later kernels read of the prologue.
  void RunPrologue() {
    RowValues& values = prepared_.emplace(frame_, I32(0));
    for (mlir::Operation* op = &frame_.graph().front(); op != linear_.op(); op = op->getNextNode()) values.Prepare(op);
    const mlir::Type type = linear_.input().getType();
    const Memory staged = frame_.NewShared("staged", HeadRowWords(type));
    values.Write(linear_.input(), staged, I32(0), 1);
    input_ = Activations(frame_, staged, type);
    for (const auto [index, result] : llvm::enumerate(frame_.results())) {
      if (!result.getDefiningOp()->isBeforeInBlock(linear_.op()) || !frame_.IsReadLater(index)) continue;
      If(Equal(frame_.item(), 0), [&] { values.Write(result, frame_.Result(index), I32(0), 1); });
    }
    frame_.Barrier();
  }

  // `expert` is 0 if there are none.
  void Emit(Val tile, Val first_slot, Val expert) {
    linear_.InTile(tile, outputs_, [&](const ProjectionGroup& group, Val first) {
      const Val weight_row = expert * RoundUp(group.width, kRowsPerUnit) + OwnRow(first);
      const Memory partial = Publish(Multiply(linear_.MatricesOf(group), weight_row, first_slot));
      Finish(group, partial, first, first_slot);
    });
  }

 private:
  Val slots() const { return frame_.rows() * linear_.chosen(); }

  Val FirstSubblock() const { return frame_.thread() % cluster_size_ / kPanelRows; }
  Val OwnRow(Val first) const {
    const Val panel = frame_.thread() / cluster_size_ * kPanelRows + first;
    return panel + frame_.thread() % kPanelRows;
  }

  int FetchedWords(const ProjectionGroup& group) const {
    int words = 0;
    for (const mlir::Value weights : group.weights) words += Matrix(frame_, weights).FetchedWords();
    return words;
  }

  static Vals Fetch(const std::vector<Matrix>& matrices, Val weight_row, Val subblock) {
    Vals words;
    for (const Matrix& matrix : matrices) llvm::append_range(words, matrix.Fetch(weight_row, subblock));
    return words;
  }

  // This thread's partial sums, as [projection][row].
  std::vector<Vals> Multiply(const std::vector<Matrix>& matrices, Val weight_row, Val first_slot) {
    Vals head_rows(rows_);
    for (int row = 0; row < rows_; ++row) head_rows[row] = linear_.InputHeadRow(Min(first_slot + row, slots() - 1));
    const Vals zero = QuantizedSum::Zero(input_.is_i8());
    Vals sums;
    for (size_t i = 0; i < matrices.size() * rows_; ++i) llvm::append_range(sums, zero);
    const auto add = [&](Val subblock, llvm::ArrayRef<Val> words, Vals carried) {
      std::vector<Subblock> projections;
      for (const Matrix& matrix : matrices) {
        projections.emplace_back(matrix, weight_row, subblock, words.take_front(matrix.FetchedWords()));
        words = words.drop_front(matrix.FetchedWords());
      }
      input_.is_quantized() ? AddIntegers(projections, head_rows, subblock, carried)
                            : AddFloats(projections, head_rows, subblock, carried);
      return carried;
    };
    const int step = cluster_size_ / kPanelRows;
    Val first_subblock = FirstSubblock();
    if (!prefetched_.empty()) {
      sums = IfElse(first_subblock < linear_.subblocks(), [&] { return add(first_subblock, prefetched_, sums); }, sums);
      first_subblock = first_subblock + step;
    }
    sums = Fold("subblock", first_subblock, linear_.subblocks(), step, sums, [&](Val subblock, const Vals& carried) {
      return add(subblock, Fetch(matrices, weight_row, subblock), carried);
    });
    std::vector<Vals> each;
    for (llvm::ArrayRef rest(sums); !rest.empty(); rest = rest.drop_front(zero.size()))
      each.push_back(rest.take_front(zero.size()));
    return each;
  }

  void AddIntegers(const std::vector<Subblock>& subblocks, const Vals& head_rows, Val subblock, Vals& sums) {
    const size_t size = sums.size() / subblocks.size() / rows_;
    std::vector<QuantizedSum::Weights> projections;
    projections.reserve(subblocks.size());
    for (const Subblock& weights : subblocks)
      projections.push_back({weights.Bytes(), weights.bias(), weights.scales(), weights.offsets()});
    for (int row = 0; row < rows_; ++row) {
      const Vals codes = input_.Fetch(head_rows[row], subblock);
      const Activations::Summary summary = Activations::SummaryOf(codes);
      for (const auto [projection, weights] : llvm::enumerate(projections)) {
        QuantizedSum::Add(frame_, llvm::MutableArrayRef(sums).slice((projection * rows_ + row) * size, size), weights,
                          codes, summary);
      }
    }
  }

  void AddFloats(const std::vector<Subblock>& subblocks, const Vals& head_rows, Val subblock, Vals& sums) {
    std::vector<Vals> projections;
    projections.reserve(subblocks.size());
    for (const Subblock& weights : subblocks) projections.push_back(weights.Weights());
    for (int row = 0; row < rows_; ++row) {
      const Vals x = input_.Floats(input_.Fetch(head_rows[row], subblock));
      for (const auto [projection, weights] : llvm::enumerate(projections)) {
        sums[projection * rows_ + row] = AddProducts(sums[projection * rows_ + row], weights, x);
      }
    }
  }

  // Reduces within spans of threads, and leaves the partial sums in shared memory as [sum][its values][span][row of the
  // panel].
  Memory Publish(const std::vector<Vals>& sums) {
    values_per_sum_ = static_cast<int>(sums.front().size());
    const int64_t max_sums = linear_.max_projections() * rows_;
    const Memory partial = frame_.Shared("partial sums", max_sums * values_per_sum_ * frame_.threads());
    Vals combined;
    for (const Vals& sum : sums) {
      for (const Val x : sum) combined.push_back(ReduceInSpans(frame_, x, Plus, cluster_size_, kPanelRows));
    }
    const Val span = Span(frame_, cluster_size_);
    const Val place = frame_.thread() % span;
    If(place < kPanelRows, [&] {
      const Val first = frame_.thread() / span * kPanelRows + place;
      for (int i = 0; i < std::ssize(combined); ++i) partial.Store(first + i * frame_.threads(), {combined[i]});
    });
    frame_.Barrier();
    return partial;
  }

  // The four complete sums of a quad of the tile.
  Vals Total(const Memory& partial, Val sum, Val quad) const {
    const Val spans = cluster_size_ / Span(frame_, cluster_size_);
    const Val panel = quad / 2 * spans;
    const Val first = sum * (values_per_sum_ * frame_.threads() / 4) + quad % 2;
    Vals zeros;
    for (const Val zero : QuantizedSum::Zero(input_.is_i8())) zeros.insert(zeros.end(), 4, zero);
    const Vals totals = Fold("span", panel, panel + spans, 1, zeros, [&](Val span, Vals so_far) {
      for (int value = 0; value < values_per_sum_; ++value) {
        const Vals words = partial.Words(4, span * 2 + first + value * frame_.threads() / 4);
        for (int i = 0; i < 4; ++i)
          so_far[4 * value + i] = so_far[4 * value + i] + Bitcast(so_far[4 * value].type(), words[i]);
      }
      return so_far;
    });
    Vals values(totals.begin(), totals.begin() + 4);
    for (int i = 0; i < 4 && values_per_sum_ == 2; ++i) values[i] = QuantizedSum::Value({totals[i], totals[4 + i]});
    return values;
  }

  void Finish(const ProjectionGroup& group, const Memory& partial, Val first, Val first_slot) const {
    const int quads = outputs_ / 4;
    const Val row = frame_.thread() / quads;
    const Val quad = frame_.thread() % quads;
    const Val slot = first_slot + row;
    const Val in_block = row < rows_;
    const auto sums = [&] {
      std::vector<Vals> projections(group.outputs.size());
      for (int projection = 0; projection < std::ssize(projections); ++projection)
        projections[projection] = Total(partial, row + projection * rows_, quad);
      return projections;
    };
    const Val in_bounds = in_block & (slot < slots());
    linear_.Finish(group, slot, first / 4 + quad, in_bounds, sums, prepared_ ? &*prepared_ : nullptr);
  }

  Frame& frame_;
  const Linear& linear_;
  int rows_;
  int outputs_;
  int cluster_size_;
  int values_per_sum_ = 1;
  Activations input_;
  Vals prefetched_;
  std::optional<RowValues> prepared_;
};

}  // namespace

Launch EmitMatvecKernel(Frame& frame, const MatvecSchedule& schedule, int rows, bool prepares_input) {
  const Linear linear(frame, /*for_tiles=*/false);
  MatvecKernel kernel(frame, linear, schedule, rows);
  Launch launch = linear.PlanLaunch(rows, schedule.outputs);
  if (prepares_input) {
    kernel.Prefetch(frame.item());
    kernel.RunPrologue();
  }
  if (linear.experts() == 0) {
    kernel.Emit(frame.item(), frame.block() * rows, 0);
    return launch;
  }
  GEMCUT_CHECK(rows == 1);
  const Val first_slot = frame.block() * linear.chosen();
  const Val slot = first_slot + frame.item() / launch.items;
  const Val expert = frame.Argument(linear.op().getChoices()).Word(slot);
  If(frame.IsBound(expert), [&] { kernel.Emit(frame.item() % launch.items, slot, expert); });
  launch.items *= linear.chosen();
  launch.items_per_unit = 0;
  return launch;
}

}  // namespace gemcut::gpu
