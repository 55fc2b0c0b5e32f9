#include "backends/gpu/rowwise/top_k_kernels.h"

#include "backends/gpu/simt/clusters.h"

namespace gemcut::gpu {
namespace {

enum Binding { kLogits, kMaxima, kList };

constexpr int kGroups = 1024;
constexpr int kGroupsPerItem = 8;
constexpr int kListItems = 64;
constexpr int kThresholdBits = 18;  // More bits would hardly shorten the list.
constexpr int64_t kListWords = sizeof(TopKList) / 4;

// A logit that is not finite comes first, so that the host gets to see it.
Val RankOf(Val logit) {
  const Val order = OrderOf(logit);
  return Select((AsBits(logit) & INT32_MAX) >= 0x7F800000, INT32_MAX, order);
}

Val LogitOf(Workgroup& workgroup, int64_t vocabulary, Val token) {
  return workgroup.Buffer(kLogits).Float(workgroup.block() * vocabulary + token);
}

// The highest rank, to a few bits, that enough groups reach.
Val Threshold(Workgroup& workgroup) {
  Vals maxima(kGroups / workgroup.threads());
  const Val first = workgroup.block() * kGroups + workgroup.thread();
  for (int i = 0; i < std::ssize(maxima); ++i)
    maxima[i] = workgroup.Buffer(kMaxima).Word(first + i * workgroup.threads());
  return Fold("round", 0, kThresholdBits, 1, {I32(INT32_MIN)}, [&](Val round, Vals reached) {
    const Val higher = reached[0] + (I32(INT32_MIN) >> round);
    Val count = I32(0);
    for (const Val maximum : maxima) count = count + Select(maximum >= higher, I32(1), 0);
    count = ClusterReduce(workgroup, count, Plus, workgroup.threads());
    return Vals{Select(count >= workgroup.Constant(&LaunchConstants::top_k), higher, reached[0])};
  })[0];
}

}  // namespace

int64_t TopKVocabulary(mlir::func::FuncOp entry) {
  if (!IsSampled(ir::KindOf(entry))) return 0;
  const mlir::Value logits = entry.front().getTerminator()->getOperand(0);
  return ir::IsOnGpu(ir::Unreshaped(logits).getDefiningOp()) ? RowWords(logits.getType()) : 0;
}

std::string TopKKernelName(int64_t vocabulary) { return Cat("leaders_of_", vocabulary); }

Launch EmitGroupMaxima(Workgroup& workgroup, int64_t vocabulary) {
  const Val first_group = workgroup.item() * kGroupsPerItem;
  const Val group = first_group + workgroup.thread() % kGroupsPerItem;
  const Val member = workgroup.thread() / kGroupsPerItem;
  const Vals own = Fold(
      "token", member * kGroups + group, vocabulary, workgroup.threads() / kGroupsPerItem * kGroups, {I32(INT32_MIN)},
      [&](Val token, Vals best) { return Vals{Max(best[0], RankOf(LogitOf(workgroup, vocabulary, token)))}; });
  const Val highest = ClusterReduce(workgroup, own[0], kernel::Max, workgroup.threads(), kGroupsPerItem);
  If(Equal(member, 0), [&] {
    workgroup.Buffer(kMaxima).Store(workgroup.block() * kGroups + group, {highest});
    If(Equal(group, 0), [&] { workgroup.Buffer(kList).Store(workgroup.block() * kListWords, {I32(0)}); });
  });
  return {.items = kGroups / kGroupsPerItem, .work = vocabulary};
}

Launch EmitTopKList(Workgroup& workgroup, int64_t vocabulary) {
  const Val threshold = Threshold(workgroup);
  const Memory list = workgroup.Buffer(kList);
  const Val start = workgroup.block() * kListWords;
  For("token", workgroup.item() * workgroup.threads() + workgroup.thread(), vocabulary,
      kListItems * workgroup.threads(), [&](Val token) {
        const Val logit = LogitOf(workgroup, vocabulary, token);
        If(RankOf(logit) >= threshold, [&] {
          const Val place = list.AtomicAdd(start, 1);
          If(place < TopKList::kCapacity, [&] {
            const Val at = (place + 1) * 2 + start;
            list.Store(at, {token});
            list.Store(at + 1, {logit});
          });
        });
      });
  return {.items = kListItems, .work = vocabulary};
}

void AddTopKDispatch(int64_t vocabulary, const Program& program, schema::EntryPointT& entry) {
  schema::DispatchT& dispatch = *(entry.top_k_dispatch = std::make_unique<schema::DispatchT>());
  dispatch.name = "leaders";
  dispatch.kernel = program.kernels.at(TopKKernelName(vocabulary)).number;
  dispatch.grid = std::make_unique<schema::Grid>(schema::Extent::Wanted, 1, 1);
  AddBinding(dispatch, schema::Space::Buffer, entry.first_output, /*written=*/false);
  for (const int64_t words : {int64_t{kGroups}, kListWords}) {
    AddBinding(dispatch, schema::Space::Buffer, entry.buffers.size(), /*written=*/true);
    schema::BufferT& buffer = Append(entry.buffers);
    buffer.extent = schema::Extent::Wanted;
    buffer.bytes_per_row = 4 * words;
  }
  entry.top_k_buffer = entry.buffers.size() - 1;
}

}  // namespace gemcut::gpu
