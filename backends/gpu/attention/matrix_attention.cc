// Flash attention on cooperative matrices, for many rows. The sums of values stay in matrices from page to page.
//
// As f16, queries and weights go in as two pieces each, and so do keys and values unless the cache holds f16. So
// nothing is lost against f32. Each query, key and value is first divided by a power of two into the range of f16.
#include "backends/gpu/attention/attention.h"
#include "backends/gpu/kernels.h"
#include "backends/gpu/simt/matrices.h"
#include "backends/gpu/simt/staging.h"
#include "backends/gpu/simt/teams.h"

namespace gemcut::gpu {
namespace {

constexpr int kPageKeys = kPageTokens;
constexpr int kOctet = 8;  // The elements that a thread stages together.
constexpr int kInfinityBits = 0x7F800000;

// A workgroup's queries, converted once for all its pages and read from there by the matrices. They lie as
// [16 elements][piece][query], followed by each one's power of two. Indices count items of four words.
struct QueryFactors {
  static constexpr int kElements = 16;

  QueryFactors(Frame& frame, const AttentionShape& shape, const AttentionSchedule& schedule,
               MatrixShape::Factors factors, Val head_group)
      : pieces(factors == MatrixShape::Factors::kF16 ? 2 : 1),
        line_items(4 / pieces),
        quads(RoundUp(shape.quads, kSliceQuads)),
        scales_at(quads * schedule.slots),
        slots(schedule.slots) {
    const int64_t groups = shape.heads / schedule.heads, items = scales_at + slots;
    memory = frame.ScratchBuffer(Scratch::kFactors, {schedule.rows, 4 * groups * items});
    start = (frame.block() * groups + head_group) * items;
  }

  Val At(Val quad, int piece, Val slot) const {
    return start + ((quad / 4 * pieces + piece) * slots + slot) * line_items;
  }

  int pieces, line_items;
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
        queries_(frame, attention_.shape(), schedule, matrices_.factors, attention_.head_group()),
        is_copied_(in_halves() && format_.layout().quad_words == 2),
        is_scaled_(in_halves() && !is_copied_),
        cache_pieces_(is_scaled_ ? 2 : 1),
        step_keys_(schedule.keys),
        key_stride_(Items(cache_pieces_ * 4 * kSliceQuads) + 1),
        value_stride_(Items(cache_pieces_ * step_keys_) + (step_keys_ > 16 ? 1 : 0)),
        weight_stride_(Items(queries_.pieces * kPageKeys) + 1),
        scoring_(frame, schedule.slots, kPageKeys, queries_.pieces, cache_pieces_),
        adding_(frame, schedule.slots, 4 * schedule.quads, queries_.pieces, cache_pieces_),
        values_at_(schedule.slots * weight_stride_),
        staged_(frame.Shared(
            "",
            std::max({kPageKeys * key_stride_, schedule.slots * kScoreStride,
                      values_at_ + 4 * schedule.quads * value_stride_, subgroups() * matrices_.m * matrices_.n / 4}),
            4)),
        rescales_(frame.Shared("", schedule.slots)),
        key_scales_(frame.Shared("", kPageKeys)),
        value_scales_(frame.Shared("", kPageKeys)) {}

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
    Vals sums;        // This subgroup's matrices, by rows.
    Softmax softmax;  // These two are of the query that this thread weighs.
    Val unit;         // The power of two that its weights, and so its sums, are divided by.

    Vals Flat() const {
      Vals flat = {softmax.running_max, softmax.denominator, unit};
      llvm::append_range(flat, sums);
      return flat;
    }
    static State From(llvm::ArrayRef<Val> flat) { return {flat.drop_front(3), {flat[0], flat[1]}, flat[2]}; }
  };

  bool in_halves() const { return matrices_.factors == MatrixShape::Factors::kF16; }
  int subgroups() const { return frame_.threads() / frame_.abilities().subgroup_size; }
  int Items(int elements) const { return matrices_.WordsOf(elements) / 4; }

  State AddPage(const Page& page, State state) const {
    if (is_scaled_) {
      FindScales(page, key_scales_, [&](Val slot, Val quad) { return format_.FetchKey(page.head, slot, quad, 1); });
    }
    const auto find_value_scales = [&] {
      FindScales(page, value_scales_, [&](Val slot, Val quad) { return format_.FetchValue(page.head, slot, quad); });
      frame_.Barrier();
    };
    is_scaled_ ? find_value_scales() : If(page.is_whole, [] {}, find_value_scales);
    Score(page);
    frame_.Barrier();
    Weigh(page, state);
    frame_.Barrier();
    for (int i = 0; i < adding_.rows; ++i) {
      const Val rescale = matrices_.BroadcastRows(rescales_, adding_.Row(i));
      for (Val& sum : llvm::MutableArrayRef(state.sums).slice(i * adding_.columns, adding_.columns))
        sum = Matrices::Multiply(sum, rescale);
    }
    state.sums = AddValues(page, state.sums);
    return state;
  }

  // Gives each key or value its power of two, which is 1 unless they are scaled. One that is not finite, or that no
  // query sees, gets NaN. Such a value is staged as zeros, and its NaN reaches only the queries that see it.
  void FindScales(const Page& page, const Memory& scales, llvm::function_ref<Vals(Val slot, Val quad)> fetch) const {
    const int team = frame_.threads() / kPageKeys;
    const int step = format_.layout().blocks != 0 ? kQuadsPerRun : 1;
    const Val slot = frame_.thread() / team;
    const Val not_before = slot >= page.first_slot;
    const Val is_seen = not_before & (slot < page.end_slot);
    const Val first = frame_.thread() % team * step;
    const Val own = FoldOne(0, format_.layout().quads, team * step, I32(0), [&](Val quad, Val largest) {
      return Max(largest, format_.BoundBits(fetch(slot, Min(first + quad, format_.layout().quads - 1))));
    });
    const Val largest = Combine(frame_, Select(is_seen, own, kInfinityBits), kernel::Max, team);
    const Val scale =
        Select(largest < kInfinityBits, is_scaled_ ? RangeScale(largest) : Float(1), AsFloat(I32(INT32_MAX)));
    If(Equal(frame_.thread() % team, 0), [&] { scales.Store(slot, {scale}); });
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
    return is_scaled_ ? scaled() : Either(page.is_whole, [&] { return elements; }, scaled);
  }

  // Stores the pieces of an octet of a line, each of which has `elements`.
  void PutOctet(Val line_start, Val octet, int elements, llvm::ArrayRef<Val> words) const {
    const int items = Items(kOctet);
    const Val first = line_start + octet * items;
    for (int i = 0; i < std::ssize(words) / 4; ++i)
      staged_.Store(first + (i / items * Items(elements) + i % items), words.slice(4 * i, 4));
  }

  // Adds the products of the pieces, but for that of two low ones.
  void Multiply(const SubgroupGrid& grid, llvm::function_ref<Lines(Val row, int piece)> left,
                llvm::function_ref<Lines(Val column, int piece)> right, Vals& sums) const {
    for (int right_piece = 0; right_piece < cache_pieces_; ++right_piece) {
      Vals columns(grid.columns);
      for (int j = 0; j < grid.columns; ++j) columns[j] = matrices_.LoadRight(right(grid.Column(j), right_piece));
      for (int i = 0; i < grid.rows * (queries_.pieces - right_piece); ++i) {
        const Val rows = matrices_.LoadLeft(left(grid.Row(i % grid.rows), i / grid.rows));
        for (const auto [sum, column] : llvm::zip(llvm::drop_begin(sums, i % grid.rows * grid.columns), columns))
          sum = Matrices::MultiplyAdd(rows, column, sum);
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
          x = PackFactors(frame_, matrices_.factors, x, cache_pieces_);
        }
        PutOctet(slot * key_stride_, first_octet + i, 4 * kSliceQuads, x);
      }
    };
    return {fetch, store};
  }

  // Keys are staged a slice of their elements at a time. The dot products then take their place, as [query][key].
  void Score(const Page& page) const {
    constexpr int kElements = 4 * kSliceQuads;
    const int octets = kPageKeys * kElements / kOctet / frame_.threads();
    Staging staging(frame_, schedule_.stages);
    staging.Add(frame_.threads(), octets * format_.FetchedWords(2), [&](Val) { return CopyKey(page, octets); });
    // A loop, or drivers would load every factor of the slice at once, and have registers for fewer subgroups.
    const auto multiply = [&](Val first_quad, const Vals& initial) {
      return Fold(0, kElements / QueryFactors::kElements, 1, initial, [&](Val step, Vals sums) {
        for (int element = 0; element < QueryFactors::kElements; element += matrices_.k) {
          const auto queries = [&](Val slot, int piece) {
            const Val first = queries_.At(first_quad + step * 4, piece, slot);
            return Lines{queries_.memory, first + Items(element), queries_.line_items};
          };
          const auto keys = [&](Val slot, int piece) {
            const Val start = slot * key_stride_;
            return Lines{staged_, start + step * queries_.line_items + Items(piece * kElements + element), key_stride_};
          };
          Multiply(scoring_, queries, keys, sums);
        }
        return sums;
      });
    };
    const Vals dots = staging.Run(0, queries_.quads, kSliceQuads,
                                  Vals(scoring_.rows * scoring_.columns, matrices_.Zeros()), multiply);
    for (int i = 0; i < std::ssize(dots); ++i) {
      const Val start = scoring_.Row(i / scoring_.columns) * kScoreStride;
      Matrices::Store({staged_, start + scoring_.Column(i % scoring_.columns) / 4, kScoreStride}, dots[i]);
    }
  }

  // A value's power of two goes into its weight, so the weights need a unit of their own.
  void Weigh(const Page& page, State& state) const {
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
    const Attention::Weights plain = attention_.Weigh(page, dots, state.softmax);
    Val rescale = plain.rescale;
    Vals weights = WithValueScales(page, plain.values, first_key, count, [&](int key, Val weight, Val scale) {
      return Select(plain.IsUnseen(key), 0, weight * scale);
    });
    if (is_scaled_) {
      const Val earlier = rescale * state.unit;
      Val largest = MagnitudeBits(earlier * 0x1p14);
      for (const Val weight : weights) largest = Max(largest, MagnitudeBits(weight));
      state.unit = RangeScale(Combine(frame_, largest, kernel::Max, attention_.team()));
      rescale = earlier * InverseOfPowerOfTwo(state.unit);
    }
    const Val inverse = is_scaled_ ? InverseOfPowerOfTwo(state.unit) : Float(0x1p14);
    for (Val& weight : weights) weight = in_halves() ? weight * inverse : weight;
    frame_.Barrier();  // The weights take the place of the scores.
    for (int octet = 0; octet < count / kOctet; ++octet) {
      const Vals words = PackFactors(frame_, matrices_.factors, llvm::ArrayRef(weights).slice(octet * kOctet, kOctet),
                                     queries_.pieces);
      PutOctet(attention_.own_slot() * weight_stride_, first_key / kOctet + octet, kPageKeys, words);
    }
    attention_.IfFirstInTeam([&] { rescales_.Store(attention_.own_slot(), {rescale}); });
  }

  // The words of one element of eight values, from their quads: two words of halves each, or else four floats.
  Vals Transposed(const Vals& quads, int element) const {
    Vals words;
    for (int key = 0; key < kOctet && is_copied_; key += 2) {
      const Val a = quads[2 * key + element / 2], b = quads[2 * key + 2 + element / 2];
      words.push_back(element % 2 == 0 ? (a & 0xFFFF) | b << 16 : a >> 16 | (b & -0x10000));
    }
    if (is_copied_) return words;
    for (int key = 0; key < kOctet; ++key) words.push_back(quads[4 * key + element]);
    return PackFactors(frame_, matrices_.factors, words, cache_pieces_);
  }

  // Values are staged a few keys at a time, as [element][key]. Within each n elements, the i-th of every quad lie
  // together, so that neighbouring threads store neighbouring items.
  Staging::Copy CopyValues(const Page& page, Val index) const {
    const int octets = step_keys_ / kOctet, quads = matrices_.n / 4, words = format_.FetchedWords(1);
    const Val octet = index % octets;
    const Val quad = index / octets;
    const Val cached_quad = Min(attention_.first_quad() + quad, format_.layout().quads - 1);
    const Val first_line = quad / quads * matrices_.n + quad % quads;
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
        PutOctet((first_line + i * quads) * value_stride_ + values_at_, octet, step_keys_, Transposed(values, i));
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
        const auto weights = [&](Val slot, int piece) {
          return Lines{staged_, slot * weight_stride_ + first_item + Items(piece * kPageKeys + key), weight_stride_};
        };
        const auto values = [&](Val line, int piece) {
          return Lines{staged_, line * value_stride_ + (values_at_ + Items(piece * step_keys_ + key)), value_stride_};
        };
        Multiply(adding_, weights, values, sums);
      }
      return sums;
    };
    return staging.Run(page.first_slot / step_keys_ * step_keys_, page.end_slot, step_keys_, initial, multiply);
  }

  // In each round, every subgroup passes one matrix through shared memory, and a thread stores one row of it.
  void Finish(const Segment& segment, const State& state) const {
    attention_.FinishSoftmax(segment, state.softmax, state.unit, rescales_);
    const int quads = matrices_.n / 4;
    const Val lane = frame_.thread() % frame_.SubgroupSize();
    const Val row = lane % matrices_.m;
    const Val start = frame_.subgroup() * (matrices_.m * quads);
    For(0, std::ssize(state.sums), 1, [&](Val round) {
      for (int i = 0; i < std::ssize(state.sums); ++i)
        If(Equal(round, i), [&] { Matrices::Store({staged_, start, quads}, state.sums[i]); });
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
  Matrices matrices_;
  QueryFactors queries_;
  bool is_copied_, is_scaled_;  // The cache's elements go in as they are, or as scaled pieces, or else as f32.
  int cache_pieces_;
  int step_keys_;  // Whose values are staged at once.
  // In items of four words. One of padding spreads the lines over the banks.
  int key_stride_, value_stride_, weight_stride_;
  SubgroupGrid scoring_, adding_;
  // One array holds in turn the keys, the scores, the weights followed by the values, and the results.
  int values_at_;
  Memory staged_, rescales_, key_scales_, value_scales_;
};

}  // namespace

Launch EmitMatrixAttention(Frame& frame, const AttentionSchedule& schedule) {
  return MatrixAttention(frame, schedule).Emit();
}

// A team of eight threads takes a query, and each of them every eighth quad.
Launch EmitQueryFactors(Frame& frame, const AttentionSchedule& schedule, MatrixShape::Factors factors) {
  mlir::Operation* op = &frame.graph().front();
  const AttentionShape shape(op);
  const CacheFormat format(frame, op->getOperand(1));
  const int64_t shares = schedule.slots * kQuadsPerRun / frame.threads();
  const Val head_group = frame.item() / shares;
  const QueryTile tile(frame, schedule, head_group);
  const QueryFactors stored(frame, shape, schedule, factors, head_group);
  const Val slot = (frame.item() % shares * frame.threads() + frame.thread()) / kQuadsPerRun;
  const Val line = tile.RowOf(slot) * shape.heads + tile.HeadOf(slot);
  const Val member = frame.thread() % kQuadsPerRun;
  const auto load = [&](Val quad) {
    Vals x = format.QueryQuad(frame.Argument(op->getOperand(0)), line, Min(quad, shape.quads - 1));
    for (Val& element : x) element = Select(quad < shape.quads, element, 0);
    return x;
  };
  Val scale = Float(1);
  if (stored.pieces == 2) {
    const Val own = FoldOne(0, stored.quads, kQuadsPerRun, I32(0), [&](Val first, Val largest) {
      for (const Val x : load(first + member)) largest = Max(largest, MagnitudeBits(x));
      return largest;
    });
    scale = RangeScale(Combine(frame, own, kernel::Max, kQuadsPerRun));
  }
  If(Equal(member, 0), [&] { stored.memory.Store(stored.start + stored.scales_at + slot, Vals(4, scale)); });
  For(0, stored.quads, kQuadsPerRun, [&](Val first) {
    const Val quad = first + member;
    Vals x = load(quad);
    for (Val& element : x) element = element * InverseOfPowerOfTwo(scale);
    const Vals words = PackFactors(frame, factors, x, stored.pieces);
    const int count = 4 / stored.pieces;  // The words of a quad's piece.
    for (int piece = 0; piece < stored.pieces; ++piece) {
      stored.memory.Store(stored.At(quad, piece, slot) * stored.pieces + quad % 4,
                          llvm::ArrayRef(words).slice(piece * count, count));
    }
  });
  return {.rows_per_item = schedule.rows,
          .items = shape.heads / schedule.heads * shares,
          .work = schedule.slots / shares * 4 * shape.quads * kWorkPerElement};
}

}  // namespace gemcut::gpu
