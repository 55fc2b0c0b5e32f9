// Flash attention on cooperative matrices, for many rows. As in FlashAttention-2 (Dao, 2023), the accumulators stay in
// matrices from page to page, and are divided by the denominator once, at the end.
//
// With f16 operands, each query and probability is split into a high and a low term (Ootomo and Yokota, 2022), and so
// is each key and value unless the cache holds f16. That keeps the accuracy of f32. Each query, key and value is first
// divided by a power of two, to bring it into the range of f16.
#include "backends/gpu/attention/attention.h"
#include "backends/gpu/attention/kernels.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/gpu/simt/matrices.h"
#include "backends/gpu/simt/staging.h"

namespace gemcut::gpu {
namespace {

constexpr int kPageKeys = kPageTokens;
constexpr int kOctet = 8;  // The elements that a thread stages together.
constexpr int kInfinityBits = 0x7F800000;

// A workgroup's queries, converted into matrix operands once for all its pages. The layout is [16
// elements][term][query], followed by each query's power of two. Indices count items of four words.
struct QueryOperands {
  static constexpr int kElements = 16;

  QueryOperands(Frame& frame, const AttentionShape& shape, const AttentionSchedule& schedule,
                MatrixShape::OperandType operands, Val head_group)
      : terms(operands == MatrixShape::OperandType::kF16 ? 2 : 1),
        row_items(4 / terms),
        quads(RoundUp(shape.quads, kSliceQuads)),
        scales_at(quads * schedule.slots),
        slots(schedule.slots) {
    const int64_t groups = shape.heads / schedule.heads, items = scales_at + slots;
    memory = frame.ScratchBuffer(Scratch::kOperands, {schedule.rows, 4 * groups * items});
    start = (frame.block() * groups + head_group) * items;
  }

  Val At(Val quad, int term, Val slot) const { return start + ((quad / 4 * terms + term) * slots + slot) * row_items; }

  int terms, row_items;
  int64_t quads, scales_at;
  int slots;
  Memory memory;
  Val start;
};

class MatrixAttention {
 public:
  MatrixAttention(Frame& frame, const AttentionSchedule& schedule)
      : frame_(frame),
        schedule_(schedule),
        attention_(frame, schedule),
        format_(attention_.format()),
        matrices_(frame),
        queries_(frame, attention_.shape(), schedule, matrices_.operands, attention_.head_group()),
        is_copied_(in_halves() && format_.layout().quad_words == 2),
        is_scaled_(in_halves() && !is_copied_),
        cache_terms_(is_scaled_ ? 2 : 1),
        step_keys_(schedule.keys),
        key_stride_(Items(cache_terms_ * 4 * kSliceQuads) + 1),
        value_stride_(Items(cache_terms_ * step_keys_) + (step_keys_ > 16 ? 1 : 0)),
        probability_stride_(Items(queries_.terms * kPageKeys) + 1),
        scoring_(frame, schedule.slots, kPageKeys, queries_.terms, cache_terms_),
        adding_(frame, schedule.slots, 4 * schedule.quads, queries_.terms, cache_terms_),
        values_at_(schedule.slots * probability_stride_),
        staged_(frame.NewShared(
            "staged",
            std::max({kPageKeys * key_stride_, schedule.slots * kScoreStride,
                      values_at_ + 4 * schedule.quads * value_stride_, subgroups() * matrices_.m * matrices_.n / 4}),
            4)),
        rescales_(frame.NewShared("rescales", schedule.slots)),
        key_scales_(frame.NewShared("key_scales", kPageKeys)),
        value_scales_(frame.NewShared("value_scales", kPageKeys)) {}

  Launch Emit() {
    const State start = {Vals(adding_.rows * adding_.columns, matrices_.Zeros()), Softmax::Start(),
                         Float(is_scaled_    ? 0
                               : in_halves() ? 0x1p-14
                                             : 1)};
    const auto add_page = [&](const Page& page, const Vals& carried) {
      return AddPage(page, State::From(carried)).Flat();
    };
    attention_.ForEachSegment([&](const Segment& segment) {
      Finish(segment, State::From(attention_.ForEachPage(segment, start.Flat(), add_page)));
    });
    return attention_.PlanLaunch();
  }

 private:
  static constexpr int kScoreStride = kPageKeys / 4 + 1;

  struct State {
    Vals accumulators;  // This subgroup's matrices of accumulators, row by row.
    Softmax softmax;    // For the query of this thread's cluster.
    Val unit;           // The power of two that divides that query's probabilities, and so its accumulators.

    Vals Flat() const {
      Vals flat = softmax.Flat();
      flat.push_back(unit);
      llvm::append_range(flat, accumulators);
      return flat;
    }
    static State From(llvm::ArrayRef<Val> flat) { return {flat.drop_front(3), Softmax::From(flat), flat[2]}; }
  };

  bool in_halves() const { return matrices_.operands == MatrixShape::OperandType::kF16; }
  int subgroups() const { return frame_.threads() / frame_.capabilities().subgroup_size; }
  int Items(int elements) const { return matrices_.WordsOf(elements) / 4; }

  State AddPage(const Page& page, State state) const {
    if (is_scaled_) {
      FindScales(page, key_scales_, [&](Val slot, Val quad) { return format_.FetchKey(page.head, slot, quad, 1); });
    }
    const auto find_value_scales = [&] {
      FindScales(page, value_scales_, [&](Val slot, Val quad) { return format_.FetchValue(page.head, slot, quad); });
      frame_.Barrier();
    };
    is_scaled_ ? find_value_scales() : If(page.is_unmasked, [] {}, find_value_scales);
    Score(page);
    frame_.Barrier();
    UpdateSoftmax(page, state);
    frame_.Barrier();
    for (int i = 0; i < adding_.rows; ++i) {
      const Val rescale = matrices_.BroadcastRows(rescales_, adding_.Row(i));
      for (Val& sum : llvm::MutableArrayRef(state.accumulators).slice(i * adding_.columns, adding_.columns))
        sum = CoopMatrices::Multiply(sum, rescale);
    }
    state.accumulators = AddValues(page, state.accumulators);
    return state;
  }

  // Finds each key's or value's power of two, which is 1 unless the cache is scaled. One that is not finite, or that no
  // query sees, gets NaN. Such a value is staged as zeros, and its NaN reaches only the queries that see it.
  void FindScales(const Page& page, const Memory& scales, llvm::function_ref<Vals(Val slot, Val quad)> fetch) const {
    const int cluster_size = frame_.threads() / kPageKeys;
    const int step = format_.layout().blocks != 0 ? kQuadsPerSubblock : 1;
    const Val slot = frame_.thread() / cluster_size;
    const Val not_before = slot >= page.first_slot;
    const Val is_seen = not_before & (slot < page.end_slot);
    const Val first = frame_.thread() % cluster_size * step;
    const Val own = FoldOne("quad", 0, format_.layout().quads, cluster_size * step, I32(0), [&](Val quad, Val largest) {
      return Max(largest, format_.BoundBits(fetch(slot, Min(first + quad, format_.layout().quads - 1))));
    });
    const Val largest = ClusterReduce(frame_, Select(is_seen, own, kInfinityBits), kernel::Max, cluster_size);
    const Val scale =
        Select(largest < kInfinityBits, is_scaled_ ? RangeScale(largest) : Float(1), AsFloat(I32(INT32_MAX)));
    If(Equal(frame_.thread() % cluster_size, 0), [&] { scales.Store(slot, {scale}); });
  }

  // Calls apply(index, element, its value's scale) on each of some elements, unless all such scales are known to be 1.
  Vals WithValueScales(const Page& page, const Vals& elements, Val first_key, int keys,
                       llvm::function_ref<Val(int index, Val element, Val scale)> apply) const {
    const auto scaled = [&] {
      const Vals scales = value_scales_.Floats(keys, first_key / keys);
      Vals results = elements;
      for (int i = 0; i < std::ssize(results); ++i)
        results[i] = apply(i, elements[i], scales[i * keys / elements.size()]);
      return results;
    };
    return is_scaled_ ? scaled() : IfElse(page.is_unmasked, [&] { return elements; }, scaled);
  }

  // Stores the terms of eight elements of a staged row. Each term of the row has `elements`.
  void PutOctet(Val row_start, Val octet, int elements, llvm::ArrayRef<Val> words) const {
    const int items = Items(kOctet);
    const Val first = row_start + octet * items;
    for (int i = 0; i < std::ssize(words) / 4; ++i)
      staged_.Store(first + (i / items * Items(elements) + i % items), words.slice(4 * i, 4));
  }

  // Adds the products of the high and low terms, except low times low.
  void Multiply(const SubgroupGrid& grid, llvm::function_ref<MatrixView(Val row, int term)> left,
                llvm::function_ref<MatrixView(Val column, int term)> right, Vals& sums) const {
    for (int right_term = 0; right_term < cache_terms_; ++right_term) {
      Vals columns(grid.columns);
      for (int j = 0; j < grid.columns; ++j) columns[j] = matrices_.LoadRight(right(grid.Column(j), right_term));
      for (int i = 0; i < grid.rows * (queries_.terms - right_term); ++i) {
        const Val rows = matrices_.LoadLeft(left(grid.Row(i % grid.rows), i / grid.rows));
        for (const auto [sum, column] : llvm::zip(llvm::drop_begin(sums, i % grid.rows * grid.columns), columns))
          sum = CoopMatrices::MultiplyAdd(rows, column, sum);
      }
    }
  }

  // A thread copies consecutive octets of one key.
  Staging::Copy CopyKey(const Page& page, int octets) const {
    const int words = format_.FetchedWords(2);
    const Val slot = frame_.thread() % kPageKeys;
    const Val first_octet = frame_.thread() / kPageKeys * octets;
    const auto fetch = [=, this](Val first_quad) {
      Vals fetched;
      for (int i = 0; i < octets; ++i) {
        Val quad = first_quad + (first_octet + i) * 2;
        if (queries_.quads != format_.layout().quads) quad = Min(quad, format_.layout().quads - 2);
        llvm::append_range(fetched, format_.FetchKey(page.head, slot, quad, 2));
      }
      return fetched;
    };
    const auto store = [=, this](Val, llvm::ArrayRef<Val> fetched) {
      for (int i = 0; i < octets; ++i) {
        Vals x = fetched.slice(i * words, words);
        if (!is_copied_) {
          x = format_.Decode(x);
          for (Val& element : x)
            element = is_scaled_ ? element * InverseOfPowerOfTwo(key_scales_.Float(slot)) : element;
          x = PackOperands(frame_, matrices_.operands, x, cache_terms_);
        }
        PutOctet(slot * key_stride_, first_octet + i, 4 * kSliceQuads, x);
      }
    };
    return {fetch, store};
  }

  // Keys are staged a slice of their elements at a time. The dot products then overwrite them, as [query][key].
  void Score(const Page& page) const {
    constexpr int kElements = 4 * kSliceQuads;
    const int octets = kPageKeys * kElements / kOctet / frame_.threads();
    Staging staging(frame_, schedule_.stages);
    staging.Add(frame_.threads(), octets * format_.FetchedWords(2), [&](Val) { return CopyKey(page, octets); });
    // This stays a loop. Unrolled, drivers load all the slice's operands at once, which lowers occupancy.
    const auto multiply = [&](Val first_quad, const Vals& initial) {
      return Fold("step", 0, kElements / QueryOperands::kElements, 1, initial, [&](Val step, Vals sums) {
        for (int element = 0; element < QueryOperands::kElements; element += matrices_.k) {
          const auto queries = [&](Val slot, int term) {
            const Val first = queries_.At(first_quad + step * 4, term, slot);
            return MatrixView{queries_.memory, first + Items(element), queries_.row_items};
          };
          const auto keys = [&](Val slot, int term) {
            const Val start = slot * key_stride_;
            return MatrixView{staged_, start + step * queries_.row_items + Items(term * kElements + element),
                              key_stride_};
          };
          Multiply(scoring_, queries, keys, sums);
        }
        return sums;
      });
    };
    const Vals dots = staging.Loop(0, queries_.quads, kSliceQuads,
                                   Vals(scoring_.rows * scoring_.columns, matrices_.Zeros()), multiply);
    for (int i = 0; i < std::ssize(dots); ++i) {
      const Val start = scoring_.Row(i / scoring_.columns) * kScoreStride;
      CoopMatrices::Store({staged_, start + scoring_.Column(i % scoring_.columns) / 4, kScoreStride}, dots[i]);
    }
  }

  // Each value's power of two is folded into its probability, so the probabilities need a scale of their own: `unit`.
  void UpdateSoftmax(const Page& page, State& state) const {
    const int count = attention_.keys_per_thread();
    const Val first_key = attention_.first_own_key();
    const Val start = attention_.own_slot() * kScoreStride + first_key / 4;
    Vals dots;
    for (int quad = 0; quad < count / 4; ++quad) llvm::append_range(dots, staged_.Floats(4, start + quad));
    const Val query_scale = queries_.memory.Float((queries_.start + queries_.scales_at + attention_.own_slot()) * 4);
    for (int i = 0; i < count && in_halves(); ++i) {
      dots[i] = dots[i] * query_scale;
      if (is_scaled_) dots[i] = dots[i] * key_scales_.Float(first_key + i);
    }
    const Attention::Probabilities plain = attention_.UpdateSoftmax(page, dots, state.softmax);
    Val rescale = plain.rescale;
    Vals probabilities = WithValueScales(
        page, plain.values, first_key, count,
        [&](int key, Val probability, Val scale) { return Select(plain.IsUnseen(key), 0, probability * scale); });
    if (is_scaled_) {
      const Val earlier = rescale * state.unit;
      Val largest = MagnitudeBits(earlier * 0x1p14);
      for (const Val probability : probabilities) largest = Max(largest, MagnitudeBits(probability));
      state.unit = RangeScale(ClusterReduce(frame_, largest, kernel::Max, attention_.cluster_size()));
      rescale = earlier * InverseOfPowerOfTwo(state.unit);
    }
    const Val inverse = is_scaled_ ? InverseOfPowerOfTwo(state.unit) : Float(0x1p14);
    for (Val& probability : probabilities) probability = in_halves() ? probability * inverse : probability;
    frame_.Barrier();  // The probabilities overwrite the scores.
    for (int octet = 0; octet < count / kOctet; ++octet) {
      const Vals words = PackOperands(frame_, matrices_.operands,
                                      llvm::ArrayRef(probabilities).slice(octet * kOctet, kOctet), queries_.terms);
      PutOctet(attention_.own_slot() * probability_stride_, first_key / kOctet + octet, kPageKeys, words);
    }
    attention_.IfFirstInCluster([&] { rescales_.Store(attention_.own_slot(), {rescale}); });
  }

  // One element of eight values, as words. `quads` has each value's quad: two words of f16s, or else four floats.
  Vals Transposed(const Vals& quads, int element) const {
    Vals words;
    for (int key = 0; key < kOctet && is_copied_; key += 2) {
      const Val a = quads[2 * key + element / 2], b = quads[2 * key + 2 + element / 2];
      words.push_back(element % 2 == 0 ? (a & 0xFFFF) | b << 16 : a >> 16 | (b & -0x10000));
    }
    if (is_copied_) return words;
    for (int key = 0; key < kOctet; ++key) words.push_back(quads[4 * key + element]);
    return PackOperands(frame_, matrices_.operands, words, cache_terms_);
  }

  // Values are staged a few keys at a time, as [element][key]. Within each n elements, the i-th of every quad lie
  // together, so that neighbouring threads store neighbouring items.
  Staging::Copy CopyValues(const Page& page, Val index) const {
    const int octets = step_keys_ / kOctet, quads = matrices_.n / 4, words = format_.FetchedWords(1);
    const Val octet = index % octets;
    const Val quad = index / octets;
    const Val cached_quad = Min(attention_.first_quad() + quad, format_.layout().quads - 1);
    const Val first_column = quad / quads * matrices_.n + quad % quads;
    const auto fetch = [=, this](Val first_key) {
      Vals fetched;
      const Val first = first_key + octet * kOctet;
      for (int key = 0; key < kOctet; ++key)
        llvm::append_range(fetched, format_.FetchValue(page.head, first + key, cached_quad));
      return fetched;
    };
    const auto store = [=, this](Val first_key, llvm::ArrayRef<Val> fetched) {
      Vals values;
      for (int key = 0; key < kOctet; ++key) {
        const llvm::ArrayRef<Val> own = fetched.slice(key * words, words);
        llvm::append_range(values, is_copied_ ? own.vec() : format_.Decode(own));
      }
      values = WithValueScales(page, values, first_key + octet * kOctet, kOctet, [&](int, Val x, Val scale) {
        return Select(scale > 0, is_scaled_ ? x * InverseOfPowerOfTwo(scale) : x, 0);
      });
      for (int i = 0; i < 4; ++i)
        PutOctet((first_column + i * quads) * value_stride_ + values_at_, octet, step_keys_, Transposed(values, i));
    };
    return {fetch, store};
  }

  Vals AddValues(const Page& page, const Vals& initial) const {
    Staging staging(frame_, schedule_.stages);
    staging.Add(schedule_.quads * step_keys_ / kOctet, kOctet * format_.FetchedWords(1),
                [&](Val index) { return CopyValues(page, index); });
    const auto multiply = [&](Val first_key, Vals sums) {
      const Val first_item = first_key / kOctet * Items(kOctet);
      for (int key = 0; key < step_keys_; key += matrices_.k) {
        const auto probabilities = [&](Val slot, int term) {
          return MatrixView{staged_, slot * probability_stride_ + first_item + Items(term * kPageKeys + key),
                            probability_stride_};
        };
        const auto values = [&](Val column, int term) {
          return MatrixView{staged_, column * value_stride_ + (values_at_ + Items(term * step_keys_ + key)),
                            value_stride_};
        };
        Multiply(adding_, probabilities, values, sums);
      }
      return sums;
    };
    return staging.Loop(page.first_slot / step_keys_ * step_keys_, page.end_slot, step_keys_, initial, multiply);
  }

  // In each round, every subgroup passes one matrix through shared memory, and a thread stores one row of it.
  void Finish(const Segment& segment, const State& state) const {
    attention_.FinishSoftmax(segment, state.softmax, state.unit, rescales_);
    const int quads = matrices_.n / 4;
    const Val lane = frame_.thread() % frame_.SubgroupSize();
    const Val row = lane % matrices_.m;
    const Val start = frame_.subgroup() * (matrices_.m * quads);
    For("round", 0, int64_t{std::ssize(state.accumulators)}, 1, [&](Val round) {
      for (int i = 0; i < std::ssize(state.accumulators); ++i)
        If(Equal(round, i), [&] { CoopMatrices::Store({staged_, start, quads}, state.accumulators[i]); });
      frame_.Barrier();
      const Val slot = adding_.Row(round / adding_.columns) + row;
      const Vals stored = staged_.Floats(matrices_.n, start / quads + row);
      const Val factor = rescales_.Float(slot);
      Vals sums(matrices_.n);
      for (int i = 0; i < matrices_.n; ++i) sums[i] = stored[i % 4 * quads + i / 4] * factor;
      const Val first_quad = attention_.first_quad() + adding_.Column(round % adding_.columns) / 4;
      attention_.StoreQuads(segment, slot, first_quad, sums, lane < matrices_.m);
      frame_.Barrier();
    });
  }

  Frame& frame_;
  AttentionSchedule schedule_;
  Attention attention_;
  const CacheFormat& format_;
  CoopMatrices matrices_;
  QueryOperands queries_;
  // Whether the cache's f16s are used as they are, or split into scaled terms. Otherwise the operands are f32.
  bool is_copied_, is_scaled_;
  int cache_terms_;
  int step_keys_;  // The keys whose values are staged at once.
  // These count items of four words. One item of padding avoids bank conflicts.
  int key_stride_, value_stride_, probability_stride_;
  SubgroupGrid scoring_, adding_;
  // `staged_` holds in turn the keys, the scores, the probabilities followed by the values, and the results.
  int values_at_;
  Memory staged_, rescales_, key_scales_, value_scales_;
};

}  // namespace

Launch EmitMatrixAttention(Frame& frame, const AttentionSchedule& schedule) {
  return MatrixAttention(frame, schedule).Emit();
}

// A cluster of eight threads takes a query, and each thread every eighth quad.
Launch EmitQueryOperands(Frame& frame, const AttentionSchedule& schedule, MatrixShape::OperandType operands) {
  auto op = mlir::cast<ir::FlashAttentionOpInterface>(frame.graph().front());
  const AttentionShape shape(op);
  const CacheFormat format(frame, op.getCache());
  const int64_t workgroups = schedule.slots * kQuadsPerSubblock / frame.threads();
  const Val head_group = frame.item() / workgroups;
  const QueryTile tile(frame, shape, schedule, head_group);
  const QueryOperands stored(frame, shape, schedule, operands, head_group);
  const Val slot = (frame.item() % workgroups * frame.threads() + frame.thread()) / kQuadsPerSubblock;
  const Val head_row = tile.HeadRowOf(slot);
  const Val member = frame.thread() % kQuadsPerSubblock;
  const auto load = [&](Val quad) {
    Vals x = format.QueryQuad(frame.Argument(op.getInput()), head_row, Min(quad, shape.quads - 1));
    for (Val& element : x) element = Select(quad < shape.quads, element, 0);
    return x;
  };
  Val scale = Float(1);
  if (stored.terms == 2) {
    const Val own = FoldOne("quad", 0, stored.quads, kQuadsPerSubblock, I32(0), [&](Val first, Val largest) {
      for (const Val x : load(first + member)) largest = Max(largest, MagnitudeBits(x));
      return largest;
    });
    scale = RangeScale(ClusterReduce(frame, own, kernel::Max, kQuadsPerSubblock));
  }
  If(Equal(member, 0), [&] { stored.memory.Store(stored.start + stored.scales_at + slot, Vals(4, scale)); });
  For("quad", 0, stored.quads, kQuadsPerSubblock, [&](Val first) {
    const Val quad = first + member;
    Vals x = load(quad);
    for (Val& element : x) element = element * InverseOfPowerOfTwo(scale);
    const Vals words = PackOperands(frame, operands, x, stored.terms);
    const int count = 4 / stored.terms;  // The words in one term of a quad.
    for (int term = 0; term < stored.terms; ++term) {
      stored.memory.Store(stored.At(quad, term, slot) * stored.terms + quad % 4,
                          llvm::ArrayRef(words).slice(term * count, count));
    }
  });
  return {.rows_per_item = schedule.rows,
          .items = shape.heads / schedule.heads * workgroups,
          .work = schedule.slots / workgroups * 4 * shape.quads * kWorkPerElement};
}

}  // namespace gemcut::gpu
