// The formula of each op's elements, and the writing of a row.
#include "backends/gpu/rowwise/row_values.h"

#include <limits>

#include "backends/gpu/formats/cache_format.h"
#include "backends/gpu/simt/alignment.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/kernel/quantization.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace gemcut::gpu {
namespace {

Val SumOver(Val begin, Val end, llvm::function_ref<Val(Val i)> term) {
  return FoldOne("term", begin, end, 1, Float(0), [&](Val i, Val sum) { return sum + term(i); });
}

// Splits an index into a multiple of four and a constant below four, if it is known to have that form.
std::optional<std::pair<Val, int64_t>> PlaceInQuad(Val index) {
  auto sum = index.value().getDefiningOp<mlir::arith::AddIOp>();
  const int64_t lane = sum ? mlir::getConstantIntValue(sum.getRhs()).value_or(-1) : -1;
  if (lane < 0 || lane >= 4 || KnownFactor(sum.getLhs()) < 4) return std::nullopt;
  return std::pair(Val(sum.getLhs()), lane);
}

}  // namespace

Val RowValues::Load(const Memory& memory, mlir::Value value, Val row, Val index) const {
  const Val start = ir::IsWeight(value.getType()) ? I32(0) : row * frame_.RowSize(value);
  // A quad's elements then emit equal loads, which CSE merges into one.
  const bool has_quads = !ir::HasKeys(value.getType()) && ir::HeadCount(value.getType()) * Frame::Count(value) % 4 == 0;
  const auto place = has_quads ? PlaceInQuad(index) : std::nullopt;
  const Val word = place ? memory.Words(4, (start + place->first) / 4)[place->second] : memory.Word(start + index);
  return Bitcast(mlir::cast<mlir::RankedTensorType>(value.getType()).getElementType(), word);
}

Val RowValues::Argument(mlir::Value value, Val row, Val index) const {
  return Load(frame_.Argument(ir::Unreshaped(value)), value, row, index);
}

void RowValues::BindToMemory(mlir::Value value, const Memory& memory) {
  Bind(value, [=, this](Val index) { return Load(memory, value, row_, index); });
}

Val RowValues::At(mlir::Value value, Val index) const {
  value = ir::Unreshaped(value);
  if (const auto bound = formulas_.find(value); bound != formulas_.end()) return bound->second(I32(index));
  return mlir::isa<mlir::BlockArgument>(value) ? Argument(value, row_, index)
                                               : Compute(value.getDefiningOp(), I32(index));
}

Val RowValues::Compute(mlir::Operation* op, Val index) const {
  if (op->hasTrait<ir::Pointwise>()) return Pointwise(op, index);
  return llvm::TypeSwitch<mlir::Operation*, Val>(op)
      .Case([&](ir::SelectRowsOp select) { return Argument(select.getInput(), At(select.getWanted(), 0), index); })
      .Case([&](ir::TakeHeadOp take) {
        return At(take.getInput(), index + static_cast<int64_t>(take.getHead()) * Frame::Count(take));
      })
      .Case([&](ir::SumHeadsOp sum) {
        return SumOver(0, ir::HeadCount(sum.getInput().getType()),
                       [&](Val head) { return At(sum.getInput(), head * Frame::Count(sum) + index); });
      })
      .Case([&](ir::HadamardOp rotation) { return Hadamard(rotation, index); })
      .Case([&](ir::PermuteOp permute) { return Permute(permute, index); })
      .Case([&](ir::ByPositionOp lookup) {
        const Val period = At(lookup.getPositions(), 0) / static_cast<int64_t>(lookup.getPeriod());
        return At(lookup.getValues(), Min(period, Frame::Count(lookup.getValues()) - 1));
      })
      .Case([&](ir::RopeAnglesOp angles) { return RopeAngle(angles, index); })
      .Case([&](ir::RopeOp rope) { return Rope(rope, index); })
      .Case([&](ir::MaskOp mask) { return Mask(mask, index); })
      .Case([&](ir::MergePartsOp merge) { return MergeParts(merge, index); })
      .Case([&](ir::LastPositionsOp last) { return LastPosition(last); })
      .Case([&](ir::JoinRowsOp join) { return JoinRows(join, index); })
      .Case([&](ir::PoolOp pool) { return Pool(pool, index); })
      .Default(
          [](mlir::Operation* other) -> Val { Bug(Cat("no GPU code for ", other->getName().getStringRef().str())); });
}

Val RowValues::Pointwise(mlir::Operation* op, Val index) const {
  const mlir::Value result = op->getResult(0);
  Vals x;
  for (const mlir::Value operand : op->getOperands()) {
    const bool is_weight = ir::IsWeight(operand.getType());
    Val at = index;
    if (ir::LastAxis(operand.getType()) != ir::LastAxis(result.getType())) {
      at = is_weight ? I32(0) : index / frame_.Width(result);
    } else if (is_weight && ir::HeadCount(result.getType()) > 1) {
      at = index % frame_.Width(result);
    }
    x.push_back(At(operand, at));
  }
  return PointwiseValue(op, x);
}

// One element by itself. Ahead of a `quantize`, QuadSource is much quicker.
Val RowValues::Hadamard(ir::HadamardOp op, Val index) const {
  constexpr int64_t kOddParities = 0x96696996;  // A bit for each number below 32.
  const auto term = [&](Val j) {
    const Val sign = (I32(static_cast<int32_t>(kOddParities)) >> (index & j)) << 31;
    return AsFloat(AsBits(At(op.getInput(), (index & -kSubblockInputs) + j)) ^ sign);
  };
  return SumOver(0, kSubblockInputs, term) * kernel::kHadamardFactor;
}

Val RowValues::Permute(ir::PermuteOp op, Val index) const {
  const int64_t width = Frame::Count(op);
  const bool repeats_order = ir::IsWeight(op.getOrder().getType()) && ir::HeadCount(op.getType()) > 1;
  const Val stated = Convert(kernel::Int(32), At(op.getOrder(), repeats_order ? index % width : index));
  const Val source = Min(Max(stated, 0), width - 1);
  return At(op.getInput(), ir::HeadCount(op.getInput().getType()) == 1 ? source : index / width * width + source);
}

Val RowValues::RopeAngle(ir::RopeAnglesOp op, Val index) const {
  const int64_t half = Frame::Count(op) / 2;
  const Val position = ToFloat(At(op.getPositions(), 0));
  const auto [cos, sin] = CosSinWithoutF64(At(op.getFrequencies(), index % half) * position);
  return Select(index < half, cos, sin);
}

Val RowValues::Rope(ir::RopeOp op, Val index) const {
  const int64_t half = Frame::Count(op) / 2;
  const int64_t apart = op.getAdjacent() ? 1 : half;
  const Val is_first = Equal(index / apart % 2, 0);
  const Val pair = (op.getAdjacent() ? index / 2 : index) % half;
  const Val own = At(op.getInput(), index);
  const Val partner = At(op.getInput(), index + Select(is_first, I32(apart), -apart));
  const Val along = own * At(op.getAngles(), pair);
  const Val across = partner * At(op.getAngles(), pair + half);
  return along + Select(is_first, across * -1, across);
}

Val RowValues::Mask(ir::MaskOp op, Val index) const {
  const auto until = op.getUntil() ? std::optional(At(op.getUntil(), 0)) : std::nullopt;
  const VisibleKeys visible = VisibleKeys::Of(At(op.getPositions(), 0), until, static_cast<int64_t>(op.getWindow()));
  const Val score = At(op.getInput(), index);
  return Select(visible.Has(index % frame_.keys()), score, -std::numeric_limits<double>::infinity());
}

// A split that has no keys has a denominator of 0, and its accumulators are unwritten.
Val RowValues::MergeParts(ir::MergePartsOp op, Val index) const {
  const int64_t heads = ir::HeadCount(op.getType());
  const int64_t size = Frame::Count(op);
  const Val head = index / size;
  const auto over_splits = [&](const Vals& initial, llvm::function_ref<Vals(Val first, Val split_max, Vals)> body) {
    return Fold("first_head", 0, ir::HeadCount(op.getAccumulators().getType()), heads, initial,
                [&](Val first, const Vals& carried) {
                  return body(first, At(op.getSoftmaxStats(), (first + head) * 2), carried);
                });
  };
  const Val max = over_splits({Float(std::numeric_limits<float>::lowest())},
                              [](Val, Val split_max, Vals so_far) { return Vals{Max(so_far[0], split_max)}; })[0];
  const Vals merged = over_splits({Float(0), Float(0)}, [&](Val first, Val split_max, Vals sums) {
    const Val denominator = At(op.getSoftmaxStats(), (first + head) * 2 + 1);
    const Val factor = NativeExp(split_max - max);
    const Val sum = FusedMultiplyAdd(At(op.getAccumulators(), first * size + index), factor, sums[0]);
    const Val is_empty = Equal(denominator, 0);
    return Vals{Select(is_empty, sums[0], sum),
                Select(is_empty, sums[1], FusedMultiplyAdd(denominator, factor, sums[1]))};
  });
  return merged[0] / merged[1];
}

Val RowValues::LastPosition(ir::LastPositionsOp op) const {
  const Val own = At(op.getSequences(), 0);
  const Vals last = Fold("row", row_, frame_.rows(), 1, {row_}, [&](Val row, Vals so_far) {
    return Vals{Select(Equal(Argument(op.getSequences(), row, 0), own), row, so_far[0])};
  });
  const Val position = Argument(op.getPositions(), last[0], 0);
  const auto window = static_cast<int64_t>(op.getWindow());
  return window == 0 ? position : Min(position, At(op.getPositions(), 0) + (window - 1));
}

Val RowValues::JoinRows(ir::JoinRowsOp op, Val index) const {
  const Val row = At(op.getRows(), index / Frame::Count(op));
  const Val source = Max(row, 0);
  const Val x = Argument(op.getInput(), source, index % Frame::Count(op));
  return Select(row < 0, 0, x);
}

Val RowValues::Pool(ir::PoolOp op, Val index) const {
  const Val last = At(op.getWanted(), 0);
  const Val first = last - Argument(op.getPositions(), last, 0);
  const Val end = (op.getFirst() ? first : last) + 1;
  const Val sum = SumOver(first, end, [&](Val row) { return Argument(op.getInput(), row, index); });
  return sum / ToFloat(end - first);
}

void RowValues::Write(mlir::Value value, const Memory& memory, Val row, int64_t items) const {
  const mlir::Type type = value.getType();
  const int64_t heads = ir::HeadCount(type);
  if (ir::IsQuantized(type)) {
    const int64_t quads = Frame::Count(value) / 4;
    return ForAllUniformly(frame_, heads * quads, items, [&](Val quad, Val in_bounds) {
      const QuadSource source(value);
      Vals x(4);
      for (int i = 0; i < 4; ++i) x[i] = At(source.value, quad * 4 + i);
      x = source.Finish(frame_, x);
      const Val first_head_row = row * heads;
      const Val head_row = first_head_row + quad / quads;
      Activations(frame_, memory, type).StoreQuad(head_row, quad % quads, x, in_bounds);
    });
  }
  const Val size = frame_.RowSize(value);
  const auto store = [&](Val i) {
    const Val x = At(value, i);
    memory.Store(row * size + i, {x});
  };
  if (!ir::HasKeys(type)) {
    const Val first = items == 1 ? frame_.thread() : frame_.item() * frame_.threads() + frame_.thread();
    return For("element", first, size, items * frame_.threads(), store);
  }
  const Val start = frame_.item() * frame_.keys();  // A workgroup has one head of scores.
  For("key", frame_.thread(), frame_.keys(), frame_.threads(), [&](Val key) { store(start + key); });
}

void RowValues::WriteCache(ir::CacheWriteOp op, int64_t items) const {
  const CacheFormat format(frame_, op.getCache());
  const int64_t quads = format.layout().quads;
  const Val position = At(op.getPositions(), 0);
  const Val sequence = At(op.getSequences(), 0);
  const Val page_number = position / kPageTokens;
  const Val slot = position % kPageTokens;
  ForAllUniformly(frame_, op.getType().getHeads() * quads, items, [&](Val i, Val in_bounds) {
    const Val head = i / quads;
    const Val quad = i % quads;
    const auto quad_of = [&](mlir::Value heads) {
      return format.Padded(quad, [&](Val index) { return At(heads, head * Frame::Count(heads) + index); });
    };
    const Vals key = quad_of(op.getKeys());
    const Vals value = quad_of(op.getValues());
    format.Write(format.Head(sequence, page_number, head), slot, quad, key, value, in_bounds);
  });
}

}  // namespace gemcut::gpu
