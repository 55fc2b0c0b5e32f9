// Conversions between a Tensor and MLIR, which the builder's files share.
#pragma once

#include "frontend/builder/graph.h"

namespace gemcut {

inline mlir::Value ValueOf(Tensor x) { return mlir::Value::getFromOpaquePointer(x.value); }
inline std::optional<int64_t> LayerOf(Tensor x) {
  mlir::Operation* op = ValueOf(x).getDefiningOp();
  return op == nullptr ? std::nullopt : ir::LayerOf(op);
}
inline int64_t Width(Tensor x) { return ir::LastAxis(ValueOf(x).getType()); }
inline int64_t Heads(Tensor x) { return ir::HeadCount(ValueOf(x).getType()); }

// The type of f32 rows of this shape, as many as `x` has.
inline mlir::Type RowsLike(Tensor x, llvm::ArrayRef<int64_t> row_shape) {
  llvm::SmallVector<int64_t> shape = {mlir::ShapedType::kDynamic};
  llvm::append_range(shape, row_shape);
  return mlir::cast<mlir::RankedTensorType>(ValueOf(x).getType()).clone(shape, x.graph->builder().getF32Type());
}

// Emits ops under the name of one module. An op without weights takes the name and the layer of the op that feeds it.
class Emitter {
 public:
  explicit Emitter(Tensor x) : graph_(x.graph), location_(ValueOf(x).getLoc()), layer_(LayerOf(x)) {}
  explicit Emitter(const Weights& w) : graph_(w.graph), location_(w.graph->Locate(w.path)), layer_(w.layer) {}

  template <typename Op, typename... Arguments>
  Op Create(const Arguments&... arguments) const {
    Op op = Op::create(graph_->builder(), location_, Unwrap(arguments)...);
    ir::SetLayer(op, layer_);
    return op;
  }

  template <typename Op, typename... Arguments>
  Tensor Emit(const Arguments&... arguments) const {
    return Wrap(Create<Op>(arguments...)->getResult(0));
  }

  // For ops whose result has the type of their first operand.
  template <typename Op, typename... Arguments>
  Tensor Apply(Tensor x, const Arguments&... arguments) const {
    return Emit<Op>(ValueOf(x).getType(), x, arguments...);
  }

  Tensor Constant(llvm::ArrayRef<float> values) const {
    return Emit<ir::ConstantOp>(graph_->VectorType(std::ssize(values)), values);
  }

  Tensor Wrap(mlir::Value value) const { return {graph_, value.getAsOpaquePointer()}; }

 private:
  static mlir::Value Unwrap(Tensor x) { return ValueOf(x); }
  template <typename T>
  static T Unwrap(const T& other) {
    return other;
  }

  Graph* graph_;
  mlir::Location location_;
  std::optional<int64_t> layer_;
};

}  // namespace gemcut
