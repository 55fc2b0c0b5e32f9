#include "backends/weights/weights.h"

#include <cstring>

#include "ir/dialect/values.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Support/DebugStringHelper.h"

namespace gemcut {
namespace {

ir::MatrixType TypeOf(mlir::Value matrix) { return mlir::cast<ir::MatrixType>(matrix.getType()); }

Bytes Transposed(ir::TransposeOp op, int64_t first, int64_t count, const WeightSource& source,
                 std::vector<std::byte>& buffer) {
  const int64_t columns = op.getType().getColumns();
  const int64_t input_columns = op.getType().getRows();
  const int64_t size = op.getType().getEncoding().block_bytes;
  std::vector<std::byte> input_buffer;
  const Bytes input = EvaluateRows(op.getInput(), 0, columns, source, input_buffer);
  buffer.resize(count * columns * size);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < count; ++row) {
      std::memcpy(&buffer[(row * columns + column) * size], &input[(column * input_columns + first + row) * size],
                  size);
    }
  }
  return buffer;
}

Bytes Encoded(ir::EncodeOp op, int64_t first, int64_t count, const WeightSource& source,
              std::vector<std::byte>& buffer) {
  const ir::MatrixType type = op.getType();
  std::vector<float> weights(count * type.getColumns());
  Decode(TypeOf(op.getInput()).getEncoding(), EvaluateRows(op.getInput(), first, count, source, buffer), weights);
  buffer.resize(count * type.getEncoding().RowBytes(type.getColumns()));
  Encode(type.getEncoding(), weights, buffer);
  return buffer;
}

}  // namespace

std::string DerivationOf(mlir::Value weight) {
  mlir::Operation* op = weight.getDefiningOp();
  // Printing an array would round its numbers.
  if (auto constant = mlir::dyn_cast<ir::ConstantOp>(op))
    return Cat("=", AsText(std::as_bytes(std::span(constant.getValues()))));
  return Cat(op->getName().getStringRef().str(), mlir::debugString(op->getAttrDictionary()),
             mlir::debugString(weight.getType()), op->getNumOperands() == 0 ? "" : DerivationOf(op->getOperand(0)));
}

std::string SourceNameOf(mlir::Value weight) {
  mlir::Operation* op = weight.getDefiningOp();
  if (auto load = mlir::dyn_cast<ir::LoadOp>(op)) return load.getWeight().str();
  return op->getNumOperands() == 0 ? ir::NameOf(op->getLoc()) : SourceNameOf(op->getOperand(0));
}

std::vector<float> EvaluateVector(mlir::Value vector, const WeightSource& source) {
  std::vector<float> values(ir::LastAxis(vector.getType()));
  llvm::TypeSwitch<mlir::Operation*>(vector.getDefiningOp())
      .Case([&](ir::ConstantOp constant) { values = constant.getValues(); })
      .Case([&](ir::LoadOp load) {
        const ir::MatrixType type = ir::StoredTypeOf(load);
        std::vector<std::byte> buffer;
        Decode(type.getEncoding(), source(load.getWeight(), 0, type.getAllRows(), buffer), values);
      })
      .Case([&](ir::SliceOp slice) {
        std::copy_n(&EvaluateVector(slice.getInput(), source)[slice.getFirst()], values.size(), values.begin());
      })
      .Case([&](ir::ShiftOp shift) {
        values = EvaluateVector(shift.getInput(), source);
        for (float& value : values) value += shift.amount();
      })
      .Case([&](ir::ScaleOp scale) {
        values = EvaluateVector(scale.getInput(), source);
        for (float& value : values) value *= scale.amount();
      })
      .DefaultUnreachable();
  return values;
}

Bytes EvaluateRows(mlir::Value matrix, int64_t first, int64_t count, const WeightSource& source,
                   std::vector<std::byte>& buffer) {
  return llvm::TypeSwitch<mlir::Operation*, Bytes>(matrix.getDefiningOp())
      .Case([&](ir::LoadOp load) { return source(load.getWeight(), first, count, buffer); })
      .Case([&](ir::SliceOp slice) {
        return EvaluateRows(slice.getInput(), first + static_cast<int64_t>(slice.getFirst()), count, source, buffer);
      })
      .Case([&](ir::TransposeOp transpose) { return Transposed(transpose, first, count, source, buffer); })
      .Case([&](ir::EncodeOp encode) { return Encoded(encode, first, count, source, buffer); })
      .DefaultUnreachable();
}

}  // namespace gemcut
