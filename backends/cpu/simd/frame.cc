#include "backends/cpu/simd/frame.h"

#include "backends/kernel/listing.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {

using kernel::Int;
using kernel::Named;

Frame::Frame(const Target& target, mlir::func::FuncOp graph, mlir::ValueRange arguments)
    : target_(target), graph_(&graph.front()), scratch_(arguments[3]) {
  const auto size = [&](size_t field) { return Load(Int(64), Val(arguments[1]) + static_cast<int64_t>(field)); };
  rows_ = Named(
      "rows", size(ir::IsWanted(graph.getResultTypes()[0]) ? offsetof(StepSizes, wanted) : offsetof(StepSizes, rows)));
  subitems_ = Named("subitems", size(offsetof(StepSizes, subitems)));
  item_ = Named("item", Val(arguments[2]) / subitems_);
  subitem_ = Named("subitem", Val(arguments[2]) % subitems_);
  keys_ = Named("keys", size(offsetof(StepSizes, keys)));
  pages_per_sequence_ = Named("pages_per_sequence", size(offsetof(StepSizes, pages_per_sequence)));

  int64_t bound = 0;
  const std::vector<std::string> names = kernel::BindingNames(graph);
  const auto next_binding = [&] {
    const int64_t number = bound++;
    return Named(names[number], Load(kernel::Pointer(), Val(arguments[0]) + 8 * number));
  };
  for (const mlir::Type type : graph.getArgumentTypes()) {
    arguments_.push_back(next_binding());
    page_tables_.push_back(mlir::isa<ir::CacheType>(type) ? next_binding() : Val());
  }
  for (const mlir::Type type : graph.getResultTypes()) {
    results_.push_back(mlir::isa<ir::CacheType>(type) ? Val() : next_binding());
  }
}

Val Frame::Argument(mlir::Value argument) const {
  return arguments_[mlir::cast<mlir::BlockArgument>(argument).getArgNumber()];
}

Val Frame::ResultRow(unsigned index, Val row) const {
  return results_[index] + row * RowStride(graph_->getTerminator()->getOperand(index).getType());
}

Val Frame::RowStride(mlir::Type type) const {
  if (ir::IsWeight(type)) return 0;
  return ir::HasKeys(type) ? keys_ * RowBytes(type) : Val(RowBytes(type));
}

Val Frame::Page(mlir::Value cache, Val sequence, Val first_key) const {
  cache = ir::CacheBeforeWrites(cache);
  const Val table = page_tables_[mlir::cast<mlir::BlockArgument>(cache).getArgNumber()];
  const Val table_row = sequence * pages_per_sequence_;
  const Val page = LoadIndex(table + (table_row + first_key / kPageTokens) * 4);
  return Argument(cache) + page * PageLayout(mlir::cast<ir::CacheType>(cache.getType())).page_bytes;
}

Val Frame::Allocate(std::string_view name, int64_t bytes) {
  return Named(bytes == 0 ? "" : name, scratch_ + std::exchange(scratch_bytes_, scratch_bytes_ + RoundUp(bytes, 64)));
}

Val LoadIndex(Val address) { return Convert(Int(64), Load(Int(32), address)); }

void ForEachVector(int64_t count, int lanes, llvm::function_ref<void(Val first, int lanes)> body) {
  const int rest = static_cast<int>(count % lanes);
  if (count >= lanes) kernel::For("element", 0, count - rest, lanes, [&](Val first) { body(first, lanes); });
  if (rest != 0) body(count - rest, rest);
}

}  // namespace gemcut::cpu
