// Flash attention without cooperative matrices.
//
// When scoring a page, a thread takes one key. When accumulating its values, a thread takes one quad. The threads that
// share a key or a quad take different queries if there are many. Otherwise they divide the key's elements or the
// page's keys between them, so that the loads of the whole page are in flight at once.
#include "backends/gpu/attention/attention.h"
#include "backends/gpu/attention/kernels.h"
#include "backends/gpu/simt/bytes.h"
#include "backends/gpu/simt/clusters.h"

namespace gemcut::gpu {
namespace {

constexpr int kKeys = kPageTokens;

// The probability that marks a masked key. It is not 0, because 0 times a value that is not finite would be NaN.
constexpr double kUnseen = -1;

// How the `sharers` threads of a key or a quad divide the work. If possible, each load serves at least four queries.
struct Division {
  Division(const AttentionSchedule& schedule, int sharers)
      : query_groups(schedule.rows == 1 ? 1 : std::clamp(schedule.slots / 4, 1, sharers)),
        queries(schedule.rows == 1 ? schedule.heads : schedule.slots / query_groups),
        slices(sharers / query_groups) {}

  int query_groups;
  int queries;  // The queries of one thread.
  int slices;   // The number of threads that share each sum.
};

class ThreadAttention {
 public:
  ThreadAttention(Frame& frame, const AttentionSchedule& schedule)
      : frame_(frame),
        schedule_(schedule),
        attention_(frame, schedule),
        format_(attention_.format()),
        scoring_(schedule, schedule.threads / kKeys),
        adding_(schedule, schedule.threads / schedule.quads),
        scores_(frame.NewShared("scores", scoring_.slices * schedule.slots * kKeys)),
        rescales_(frame.NewShared("rescales", schedule.slots)),
        quad_(attention_.first_quad() + frame.thread() % schedule.quads),
        first_added_(frame.thread() / schedule.quads % adding_.query_groups * adding_.queries),
        key_slice_(frame.thread() / (schedule.quads * adding_.query_groups)) {}

  Launch Emit() {
    attention_.ForEachSegment([&](const Segment& segment) {
      queries_ = format_.StageQueries(attention_.query_buffer(), scoring_.query_groups * scoring_.queries,
                                      [&](Val slot) { return attention_.queries().HeadRowOf(slot); });
      const State start = {Vals(4 * adding_.queries, Float(0)), Softmax::Start()};
      const auto add_page = [&](const Page& page, const Vals& carried) {
        return AddPage(page, State::From(carried)).Flat();
      };
      const State state = State::From(attention_.ForEachPage(segment, start.Flat(), add_page));
      Finish(segment, state.softmax, state.accumulators);
    });
    return attention_.PlanLaunch();
  }

 private:
  // What a thread carries from page to page.
  struct State {
    Vals accumulators;  // As [query][4].
    Softmax softmax;    // For the query of this thread's cluster.

    Vals Flat() const {
      Vals flat = accumulators;
      llvm::append_range(flat, softmax.Flat());
      return flat;
    }
    static State From(llvm::ArrayRef<Val> flat) { return {flat.drop_back(2), Softmax::From(flat.take_back(2))}; }
  };

  bool has_one_row() const { return schedule_.rows == 1; }

  State AddPage(const Page& page, State state) {
    Score(page);
    frame_.Barrier();
    const auto update = [&] {
      Softmax next = state.softmax;
      UpdateSoftmax(page, next);
      return next.Flat();
    };
    // Subgroups without a query skip the softmax. No subgroup has more than 64 threads.
    const int active = static_cast<int>(RoundUp(schedule_.slots * attention_.cluster_size(), 64));
    const Softmax softmax = Softmax::From(
        frame_.capabilities().subgroups ? IfElse(frame_.thread() < active, update, state.softmax.Flat()) : update());
    frame_.Barrier();
    Vals& sums = state.accumulators;
    for (int i = 0; i < std::ssize(sums); ++i) sums[i] = sums[i] * rescales_.Float(first_added_ + i / 4);
    const auto at_edge = [&] { return AddValues(page, page.first_slot, page.end_slot, /*at_edge=*/true, sums); };
    const auto unmasked = [&] { return AddValues(page, I32(0), I32(kKeys), /*at_edge=*/false, sums); };
    const Vals accumulators = IfElse(page.is_unmasked, unmasked, at_edge);
    frame_.Barrier();
    return {accumulators, softmax};
  }

  // Leaves the dot products in shared memory, as [slice][query][key]. With many rows, loading the queries would be a
  // third of the work, so four neighbouring threads take four keys, and each every fourth chunk of them.
  void Score(const Page& page) const {
    const int keys = has_one_row() || !frame_.capabilities().subgroups ? 1 : 4;
    const int quads = std::min(format_.chunk_quads(), keys == 1 ? 4 : 2);
    const int64_t chunks = format_.layout().quads / quads;
    int batch = has_one_row() ? (scoring_.queries > 4 ? 4 : 8) : 1;
    while (batch > 1 && chunks % (scoring_.slices * batch) != 0) batch /= 2;
    const Val member = frame_.thread() % keys;
    const Val first_slot = frame_.thread() % kKeys - member;
    const Val first_query = frame_.thread() / kKeys % scoring_.query_groups * scoring_.queries;
    const Val slice = frame_.thread() / (kKeys * scoring_.query_groups);
    const auto add = [&](Val first_chunk, Vals sums) {
      std::vector<Vals> fetched(batch * keys);
      for (int i = 0; i < batch * keys; ++i)
        fetched[i] = format_.FetchKey(page.head, first_slot + i % keys, (first_chunk + i / keys) * quads, quads);
      const Val start = first_query * chunks + first_chunk;
      for (int i = 0; i < batch * keys; ++i) {
        const Vals key = format_.Decode(fetched[i]);
        for (int query = 0; query < scoring_.queries; ++query) {
          Val& sum = sums[query * keys + i % keys];
          sum = AddProducts(sum, key, queries_.Floats(4 * quads, start + (query * chunks + i / keys)));
        }
      }
      return sums;
    };
    Vals dots = Fold("chunk", (slice * keys + member) * batch, chunks, scoring_.slices * keys * batch,
                     Vals(scoring_.queries * keys, Float(0)), add);
    for (Val& dot : dots) dot = ClusterReduce(frame_, dot, Plus, keys);
    const Val first = (slice * schedule_.slots + first_query) * kKeys + frame_.thread() % kKeys;
    for (int query = 0; query < scoring_.queries; ++query)
      scores_.Store(first + query * kKeys, {Pick(llvm::ArrayRef(dots).slice(query * keys, keys), member)});
  }

  // The probabilities overwrite the first slice's dot products.
  void UpdateSoftmax(const Page& page, Softmax& softmax) const {
    const int count = attention_.keys_per_thread();
    const Val first = (attention_.own_slot() * kKeys + attention_.first_own_key()) / count;
    const int slots = scoring_.query_groups * scoring_.queries;
    const auto load = [&] {
      Vals dots = scores_.Floats(count, first);
      for (int slice = 1; slice < scoring_.slices; ++slice) {
        for (const auto [dot, x] :
             llvm::zip(dots, scores_.Floats(count, first + slice * schedule_.slots * kKeys / count)))
          dot = dot + x;
      }
      return dots;
    };
    const Vals dots = IfElse(frame_.thread() < slots * attention_.cluster_size(), load, Vals(count, Float(0)));
    Attention::Probabilities probabilities = attention_.UpdateSoftmax(page, dots, softmax);
    for (int i = 0; i < count && !has_one_row(); ++i)
      probabilities.values[i] = Select(probabilities.IsUnseen(i), kUnseen, probabilities.values[i]);
    attention_.IfInCluster([&] { scores_.Store(first, probabilities.values); });
    attention_.IfFirstInCluster([&] { rescales_.Store(attention_.own_slot(), {probabilities.rescale}); });
  }

  // In a page that is partly masked, a batch of keys may reach past the visible ones. It reads the nearest of those
  // instead.
  Vals AddValues(const Page& page, Val first, Val end, bool at_edge, const Vals& initial) const {
    const bool has_registers = format_.layout().quad_words < 4 && (has_one_row() || !at_edge);
    const int batch = has_registers && adding_.slices <= 8 ? 8 : 4;
    const Val quad = Min(quad_, format_.layout().quads - 1);
    return Fold(
        "slot", (first / batch + key_slice_) * batch, end, adding_.slices * batch, initial, [&](Val slot, Vals sums) {
          std::vector<Vals> fetched(batch);
          for (int b = 0; b < batch; ++b)
            fetched[b] = format_.FetchValue(page.head, at_edge ? Min(Max(slot + b, first), end - 1) : slot + b, quad);
          const Val start = first_added_ * (kKeys / batch) + slot / batch;
          for (int query = 0; query < adding_.queries; ++query) {
            const Vals probabilities = scores_.Floats(batch, start + query * (kKeys / batch));
            for (int b = 0; b < batch; ++b) {
              for (const auto [sum, value] :
                   llvm::zip(llvm::MutableArrayRef(sums).slice(4 * query, 4), format_.Decode(fetched[b]))) {
                const Val more = FusedMultiplyAdd(probabilities[b], value, sum);
                sum = at_edge && !has_one_row() ? Select(probabilities[b] < 0, sum, more) : more;
              }
            }
          }
          return sums;
        });
  }

  // Adds up the slices' accumulators, in the threads of the first slice.
  Vals AddSlices(llvm::ArrayRef<Val> own) const {
    if (adding_.slices == 1) return own;
    const Memory slices = frame_.Shared("slices", frame_.threads(), 4);
    slices.Store(frame_.thread(), own);
    frame_.Barrier();
    const int stride = frame_.threads() / adding_.slices;
    const Val end = Select(frame_.thread() < stride, I32(std::min(adding_.slices, kKeys / 4) * stride), 0);
    const Vals total = Fold("other", frame_.thread() + stride, end, stride, own, [&](Val other, Vals sums) {
      for (const auto [sum, x] : llvm::zip(sums, slices.Floats(4, other))) sum = sum + x;
      return sums;
    });
    frame_.Barrier();
    return total;
  }

  void Finish(const Segment& segment, const Softmax& softmax, llvm::ArrayRef<Val> sums) const {
    attention_.FinishSoftmax(segment, softmax, Float(1), rescales_);
    for (int query = 0; query < adding_.queries; ++query) {
      Vals total = AddSlices(sums.slice(4 * query, 4));
      for (Val& x : total) x = x * rescales_.Float(first_added_ + query);
      attention_.StoreQuads(segment, first_added_ + query, quad_, total, Equal(key_slice_, 0));
    }
  }

  Frame& frame_;
  AttentionSchedule schedule_;
  Attention attention_;
  const CacheFormat& format_;
  Division scoring_, adding_;
  Memory queries_, scores_;
  Memory rescales_;  // For each query: the correction for its new maximum, and at the end its final factor.
  Val quad_, first_added_, key_slice_;
};

}  // namespace

int64_t ThreadAttentionBytes(const AttentionShape& shape, const AttentionSchedule& schedule) {
  const int score_slices = Division(schedule, schedule.threads / kKeys).slices;
  const bool adds_slices = Division(schedule, schedule.threads / schedule.quads).slices > 1;
  return 4 * (schedule.slots * (4 * shape.quads + score_slices * kKeys + 1) + (adds_slices ? 4 * schedule.threads : 0));
}

Launch EmitThreadAttention(Frame& frame, const AttentionSchedule& schedule) {
  return ThreadAttention(frame, schedule).Emit();
}

}  // namespace gemcut::gpu
