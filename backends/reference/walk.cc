#include "backends/reference/walk.h"

#include "ir/dialect/values.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::reference {
namespace {

// One call of a function: the values that it has computed and will still read.
class Frame {
 public:
  // A kernel serves many layers, so the names of its values come from its dispatch.
  explicit Frame(const Visitor& visit, std::optional<llvm::ArrayRef<std::string>> names = {})
      : visit_(visit), names_(names) {}

  absl::StatusOr<Data> Call(mlir::func::FuncOp function, const Data& arguments) {
    Bind(function.getArguments(), arguments);
    return RunBlock(function.front());
  }

 private:
  struct Held {
    std::shared_ptr<const Datum> datum;
    int64_t reads_left;
  };

  void Bind(mlir::ValueRange values, const Data& data) {
    for (const auto [value, datum] : llvm::zip_equal(values, data)) {
      if (!value.use_empty()) held_[value] = {datum, std::distance(value.use_begin(), value.use_end())};
    }
  }

  absl::StatusOr<Data> Read(mlir::Operation* op) {
    Data data;
    for (const mlir::Value operand : op->getOperands()) {
      if (overwritten_.contains(ir::Unreshaped(operand))) {
        return absl::InternalError(Cat(op->getName().getStringRef().str(),
                                       " reads a value whose buffer holds another by then; plan the memory again"));
      }
      Held& held = held_.find(operand)->second;
      data.push_back(--held.reads_left == 0 ? std::move(held.datum) : held.datum);
    }
    return data;
  }

  absl::StatusOr<Data> RunBlock(mlir::Block& block) {
    for (mlir::Operation& op : block.without_terminator()) {
      RETURN_IF_ERROR(CheckInterrupt());
      if (auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op)) TakeBuffers(dispatch);
      ASSIGN_OR_RETURN(const Data operands, Read(&op));
      auto fused = mlir::dyn_cast<ir::FusedOp>(op);
      ASSIGN_OR_RETURN(const Data results,
                       fused ? RunBlock(fused.getBody().front()) : visit_(&op, NamesOf(&op), operands));
      Bind(op.getResults(), results);
    }
    return Read(block.getTerminator());
  }

  ir::Names NamesOf(mlir::Operation* op) {
    if (!names_) return ir::ResultNames(op);
    return ir::Names(std::exchange(*names_, names_->drop_front(op->getNumResults())).take_front(op->getNumResults()));
  }

  void TakeBuffers(ir::DispatchOp dispatch) {
    if (!dispatch.getBuffers()) return;
    for (const auto [buffer, result] : llvm::zip_equal(*dispatch.getBuffers(), dispatch.getResults())) {
      if (mlir::isa<ir::CacheType>(result.getType())) continue;
      if (const mlir::Value evicted = std::exchange(buffers_[buffer], result)) overwritten_.insert(evicted);
    }
  }

  const Visitor& visit_;
  std::optional<llvm::ArrayRef<std::string>> names_;
  llvm::DenseMap<mlir::Value, Held> held_;
  std::map<int64_t, mlir::Value> buffers_;  // The value that each buffer holds now.
  llvm::DenseSet<mlir::Value> overwritten_;
};

}  // namespace

absl::StatusOr<Data> Walk(mlir::func::FuncOp entry, const Data& arguments, const Visitor& visit) {
  return Frame(visit).Call(entry, arguments);
}

absl::StatusOr<Data> Walk(ir::DispatchOp dispatch, const Data& operands, const Visitor& visit) {
  const auto kernel = ir::KernelOf(dispatch);
  const ir::Names names = ir::NamesInside(dispatch, kernel);
  return Frame(visit, names).Call(kernel, operands);
}

Visitor ThroughDispatches(Visitor visit) {
  return [visit = std::move(visit)](mlir::Operation* op, llvm::ArrayRef<std::string> names, const Data& operands) {
    auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op);
    return dispatch ? Walk(dispatch, operands, visit) : visit(op, names, operands);
  };
}

}  // namespace gemcut::reference
