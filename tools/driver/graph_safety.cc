#include "tools/driver/graph_safety.h"

#include "ir/dialect/names.h"
#include "ir/dialect/values.h"
#include "llvm/ADT/TypeSwitch.h"
#include "runtime/artifact/adapter.h"

namespace gemcut {
namespace {

// What is known of a value.
struct Provenance {
  std::string input;          // The input that an index is some rows of.
  int64_t bound = INT64_MAX;  // An index is below this.
  int64_t window = 0;         // Of the cache that scores come from.
};

class SafetyCheck {
 public:
  SafetyCheck(const ParsedGraph& graph, const ModelConfig& config) : graph_(graph), config_(config) {}

  absl::Status Run(mlir::func::FuncOp entry, int64_t adapter_slots) {
    const std::map<std::string, int64_t> bounds = {{kTokensInput, config_.vocab_size},
                                                   {kPositionsInput, config_.context_length},
                                                   {kRotaryPositionsInput, config_.context_length},
                                                   {kTokenTypesInput, 2},
                                                   {kAdapterInput, adapter_slots}};
    for (const mlir::Value argument : entry.getArguments()) {
      const std::string name = ir::NameOf(argument);
      known_[argument] = {name, bounds.contains(name) ? bounds.at(name) : INT64_MAX};
    }
    for (mlir::Operation& op : entry.front()) {
      at_ = &op;
      CheckLifetimes(&op);
      Visit(&op);
    }
    return status_;
  }

 private:
  template <typename... Parts>
  void Fail(const Parts&... parts) {
    status_.Update(graph_.ErrorAt(at_, parts...));
  }

  void Expect(mlir::Value index, const char* input) {
    if (!index || known_[index].input == input) return;
    Fail("another index stands in place of the ", input, "; give the op %", input,
         ", or rows that are selected from it");
  }

  void ExpectBelow(mlir::Value index, int64_t count) {
    if (index && known_[index].bound > count)
      Fail("an index may be past the ", count, " that its matrix has room for; give the op its own index and matrix");
  }

  // `results` get what is known of the values that the block ends with.
  void VisitBlock(mlir::Block& block, mlir::ValueRange results) {
    for (mlir::Operation& op : block.without_terminator()) Visit(&op);
    Pass(block.getTerminator()->getOperands(), results);
  }

  void Pass(mlir::ValueRange from, mlir::ValueRange to) {
    for (const auto [source, value] : llvm::zip(from, to)) known_[value] = known_.lookup(source);
  }

  void Visit(mlir::Operation* op) {
    if (op->hasTrait<ir::Pointwise>() || mlir::isa<ir::ReshapeOp, ir::SelectRowsOp>(op))
      Pass(op->getOperands(), op->getResults());
    llvm::TypeSwitch<mlir::Operation*>(op)
        .Case([&](ir::FusedOp fused) { VisitBlock(fused.getBody().front(), fused.getResults()); })
        .Case([&](ir::DispatchOp dispatch) {
          mlir::func::FuncOp kernel = ir::KernelOf(dispatch);
          if (op != at_) return Fail("a kernel dispatches another; move that to the entry point");
          Pass(dispatch.getInputs(), kernel.getArguments());
          VisitBlock(kernel.front(), dispatch.getResults());
        })
        .Case([&](ir::SelectRowsOp select) {
          Expect(select.getWanted(), kWantedInput);
          if (known_[select.getInput()].input == kWantedInput) known_[select] = {};
        })
        .Case(
            [&](ir::RouteOp route) { known_[route.getChoices()].bound = ir::LastAxis(route->getOperand(0).getType()); })
        .Case([&](ir::LinearOp linear) { ExpectBelow(linear.getChoices(), linear.getFirstMatrixType().getExperts()); })
        .Case([&](ir::GatherOp gather) {
          ExpectBelow(gather.getIds(), mlir::cast<ir::MatrixType>(gather->getOperand(0).getType()).getRows());
        })
        .Case([&](ir::ByPositionOp lookup) {
          if (known_[lookup.getPositions()].input != kRotaryPositionsInput)
            Expect(lookup.getPositions(), kPositionsInput);
        })
        .Case([&](ir::PoolOp pool) {
          Expect(pool.getPositions(), kPositionsInput);
          Expect(pool.getWanted(), kWantedInput);
        })
        .Case([&](ir::LastPositionsOp last) {
          ExpectPlace(last);
          known_[last] = {kUntilInput};
        })
        .Case([&](ir::CacheWriteOp write) { ExpectPlace(write); })
        .Case([&](ir::AttentionOpInterface attention) {
          ExpectPlace(attention);
          Expect(attention.getUntil(), kUntilInput);
          if (mlir::isa<ir::AttentionScoresOp>(op))
            known_[op->getResult(0)].window = attention.getCache().getType().getWindow();
        })
        .Case([&](ir::MaskOp mask) { CheckMask(mask); });
  }

  template <typename Op>
  void ExpectPlace(Op op) {
    Expect(op.getPositions(), kPositionsInput);
    Expect(op.getSequences(), kSequencesInput);
  }

  void CheckMask(ir::MaskOp mask) {
    Expect(mask.getPositions(), kPositionsInput);
    Expect(mask.getUntil(), kUntilInput);
    const int64_t kept = known_[mask->getOperand(0)].window;
    const auto shown = mask->getAttrOfType<mlir::IntegerAttr>("window");
    if (kept != 0 && (!shown || shown.getInt() == 0 || shown.getInt() > kept))
      Fail("the mask shows more keys than the ", kept,
           " that its cache keeps; give it and the cache's type the same window");
  }

  void CheckLifetimes(mlir::Operation* op) {
    if (auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op); dispatch && dispatch.getBuffers()) {
      for (const auto [buffer, result] : llvm::zip(*dispatch.getBuffers(), dispatch.getResults())) {
        if (!mlir::isa<ir::CacheType>(result.getType())) TakeBuffer(buffer, result);
      }
    }
    for (const mlir::Value operand : op->getOperands()) {
      const mlir::Value later = replaced_.lookup(ir::Unreshaped(operand));
      if (!later) continue;
      Fail("%", ir::NameOf(operand), " is read after %", ir::NameOf(later), " has taken its memory; ",
           mlir::isa<ir::CacheType>(operand.getType()) ? "read that one" : "give one of them another buffer");
    }
    if (auto write = mlir::dyn_cast<ir::CacheWriteOp>(op)) replaced_[write.getCache()] = write;
  }

  void TakeBuffer(int64_t buffer, mlir::Value value) {
    if (buffer < 0 || buffer >= std::ssize(graph_.lines))
      return Fail("there is no buffer ", buffer, "; number them from 0");
    const mlir::Value earlier = std::exchange(buffers_[buffer], value);
    if (!earlier) return;
    replaced_[earlier] = value;
    if (ir::IsWanted(earlier.getType()) != ir::IsWanted(value.getType()))
      Fail("the buffer ", buffer, " holds both all rows and the wanted ones; give this value another");
  }

  const ParsedGraph& graph_;
  const ModelConfig& config_;
  mlir::Operation* at_ = nullptr;  // The entry point's op that is being checked.
  llvm::DenseMap<mlir::Value, Provenance> known_;
  llvm::DenseMap<mlir::Value, mlir::Value> replaced_;
  std::map<int64_t, mlir::Value> buffers_;
  absl::Status status_;
};

}  // namespace

absl::Status CheckSafe(const ParsedGraph& graph, const ModelConfig& config, int64_t adapter_slots) {
  for (const mlir::func::FuncOp entry : ir::EntryPoints(*graph.module))
    RETURN_IF_ERROR(SafetyCheck(graph, config).Run(entry, adapter_slots));
  return absl::OkStatus();
}

}  // namespace gemcut
