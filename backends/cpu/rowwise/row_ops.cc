// The arithmetic of each row op.
#include "backends/cpu/rowwise/row_ops.h"

#include "backends/cpu/simd/panel_reader.h"
#include "backends/kernel/math.h"
#include "backends/kernel/quantization.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::For;
using kernel::Int;

// The mean of term(first, lanes) over `count` elements.
Val Mean(int64_t count, llvm::function_ref<Val(Val first, int lanes)> term) {
  const int rest = static_cast<int>(count % kRowLanes);
  Val sums = kernel::Fold("element", 0, count - rest, kRowLanes, {kernel::Broadcast(F32(kRowLanes), 0)},
                          [&](Val i, Vals sum) { return Vals{sum[0] + term(i, kRowLanes)}; })[0];
  if (rest != 0) {
    const Val last = term(count - rest, rest);
    sums = sums + Shuffle(last, kernel::Broadcast(last.type(), 0), kRowLanes, [&](int i) { return std::min(i, rest); });
  }
  return Sum(sums) / count;
}

// The sums of the first two and of the last two codes of each quad: two for the whole block, and then two for its first
// half.
Val SumCodes(Val codes) {
  // Adds each run of `run` lanes to the next.
  const auto add_runs = [](Val x, int run) {
    const auto pick = [&](int first) {
      return Shuffle(x, x, x.lanes() / 2, [&](int i) { return first + i + i / run * run; });
    };
    const Val earlier = pick(0);
    return earlier + pick(run);
  };
  const Val halves = add_runs(add_runs(add_runs(codes, 1), 4), 2);
  const Val whole = add_runs(halves, 2);
  return Shuffle(Shuffle(whole, whole, 4, [](int i) { return i % 2; }), halves, 4,
                 [](int i) { return i < 2 ? i : i + 2; });
}

// Magnitudes order as their bits do, and a NaN's bits are the highest, so a NaN reaches the scale and is not lost.
Val LargestMagnitude(Val input, int64_t count) {
  const auto magnitudes = [&](Val i) { return Load(Int(32, ir::kQ8BlockSize), input + i * 4) & 0x7FFFFFFF; };
  Val largest = magnitudes(0);
  if (count > ir::kQ8BlockSize) {
    largest = kernel::Fold("element", ir::kQ8BlockSize, count, ir::kQ8BlockSize, {largest},
                           [&](Val i, Vals so_far) { return Vals{kernel::Max(so_far[0], magnitudes(i))}; })[0];
  }
  return Bitcast(F32(), Reduce(largest, kernel::Max));
}

void QuantizeBlock(const Target& target, Val input, Val largest, Val output) {
  const Val x = Load(F32(ir::kQ8BlockSize), input);
  const Val scale = Q8Scale(largest);
  const Val factor = Q8Factor(largest);
  const Val codes = ShiftRightSigned(RoundedBits(x * factor) << 16, 16);
  const Val sums = SumCodes(codes);
  Store(output + Q8Block::kCodes, Convert(Int(8, x.lanes()), codes));
  Store(output + Q8Block::kScale, scale);
  const auto of_pairs = [&](int first) { return Shuffle(sums, sums, 2, [&](int i) { return 2 * i + first; }); };
  const Val firsts = of_pairs(0);
  const Val totals = firsts + of_pairs(1);
  Store(output + Q8Block::kSum, Convert(F32(), Lane(totals, 0)) * scale);
  Store(output + Q8Block::kCodeSums, Q8Block::HasPairSums(target) ? Convert(Int(16, 4), 0 - sums) : 0 - totals);
}

void NarrowToI8(Val input, Val output) {
  const Val x = Load(F32(ir::kQ8BlockSize), input);
  const Val sum = Sum(x);
  Store(output + Q8Block::kCodes, Convert(Int(8, x.lanes()), RoundedBits(x)));
  Store(output + Q8Block::kScale, sum * 0);
  Store(output + Q8Block::kSum, ShiftRightSigned(RoundedBits(sum) << 16, 16));
}

std::pair<Val, Val> Rotate(Val a, Val b, Val cos, Val sin) {
  const Val a_cos = a * cos;
  const Val b_cos = b * cos;
  const Val first = a_cos - b * sin;
  return {first, b_cos + a * sin};
}

}  // namespace

void RowEmitter::EmitPointwise(mlir::Operation* op) {
  const mlir::Value result = op->getResult(0);
  const auto inputs = llvm::map_to_vector(op->getOperands(), [&](mlir::Value operand) { return AddressOf(operand); });
  const Val output = Place(result);
  ForEachHead(result, [&](Val head) {
    const auto compute = [&](Val i, int lanes) {
      Vals x;
      for (const auto [operand, input] : llvm::zip(op->getOperands(), inputs)) {
        const Val start = input + head * HeadBytes(operand);
        x.push_back(Width(operand) == Width(result) ? LoadAt(start, i, lanes) : Load(F32(), start));
      }
      const Val value = PointwiseValue(op, x);
      StoreAt(output + head * HeadBytes(result), i, value);
    };
    if (!ir::HasKeys(result.getType())) return ForEachVector(Width(result), kRowLanes, compute);
    For("element", 0, frame_.keys(), kRowLanes, [&](Val i) { compute(i, kRowLanes); });
  });
}

void RowEmitter::EmitMean(ir::MeanOp op) {
  const Val input = AddressOf(op.getInput());
  const Val output = Place(op);
  ForEachHead(op, [&](Val head) {
    const Val x = input + head * HeadBytes(op.getInput());
    StoreAt(output, head, Mean(Width(op.getInput()), [&](Val i, int lanes) { return LoadAt(x, i, lanes); }));
  });
}

void RowEmitter::EmitNorm(ir::NormOpInterface op) {
  const bool is_layer_norm = mlir::isa<ir::LayerNormOp>(op);
  const mlir::Value result = op->getResult(0);
  const int64_t width = Width(result);
  const Val input = AddressOf(op.getInput());
  const Val gain = op.getGain() ? AddressOf(op.getGain()) : Val();
  const Val bias = op.getBias() ? AddressOf(op.getBias()) : Val();
  const Val output = Place(result);
  ForEachHead(result, [&](Val head) {
    const Val start = head * HeadBytes(result);
    const auto raw = [&](Val i, int lanes) { return LoadAt(input + start, i, lanes); };
    const Val mean = is_layer_norm ? Mean(width, raw) : Val();
    const auto centred = [&](Val i, int lanes) { return is_layer_norm ? raw(i, lanes) - mean : raw(i, lanes); };
    const auto square = [&](Val i, int lanes) {
      const Val x = centred(i, lanes);
      return x * x;
    };
    const Val factor = 1 / Sqrt(Mean(width, square) + op.epsilon());
    ForEachVector(width, kRowLanes, [&](Val i, int lanes) {
      Val y = centred(i, lanes) * factor;
      if (op.getGain()) y = y * LoadAt(gain, i, lanes);
      StoreAt(output + start, i, op.getBias() ? y + LoadAt(bias, i, lanes) : y);
    });
  });
}

void RowEmitter::EmitQuantize(ir::QuantizeOp op) {
  const Val input = AddressOf(op.getInput());
  const Val output = Place(op);
  const bool is_by_row = ir::IsQ8Row(op.getType());
  const Val of_row = is_by_row ? LargestMagnitude(input, Width(op)) : Val();
  For("block", 0, Heads(op) * Width(op) / ir::kQ8BlockSize, 1, [&](Val block) {
    const Val from = input + block * (ir::kQ8BlockSize * 4), to = output + block * Q8Block::kBytes;
    if (ir::IsI8(op.getType())) return NarrowToI8(from, to);
    QuantizeBlock(frame_.target(), from, is_by_row ? of_row : LargestMagnitude(from, ir::kQ8BlockSize), to);
  });
}

void RowEmitter::EmitGather(ir::GatherOp op) {
  const ir::MatrixType type = op.getTable().getType();
  const Encoding& encoding = type.getEncoding();
  const Val ids = AddressOf(op.getIds());
  const Val output = Place(op);
  ForEachHead(op, [&](Val head) {
    const Val id = LoadIndex(ids + head * 4);
    if (!encoding.quantized() && type.getLayout() == ir::Layout::kLines) {
      const Val row = frame_.Argument(op.getTable()) + id * encoding.RowBytes(type.getColumns());
      return ForEachVector(type.getColumns(), frame_.target().lanes, [&](Val i, int lanes) {
        StoreAt(output + head * HeadBytes(op), i,
                LoadFloats(frame_.target(), encoding.float_format, lanes, row + i * encoding.block_bytes));
      });
    }
    For("block", 0, type.getColumns() / encoding.block_size, 1, [&](Val block) {
      const BlockReader reader(frame_.target(), type, frame_.Argument(op.getTable()), id, 0, block);
      const Val start = output + head * HeadBytes(op) + block * (encoding.block_size * 4);
      for (int i = 0; i < encoding.block_size;) {
        for (const Val weights : encoding.has_integer_codes() ? reader.SubblockOfRow(i / 32) : Vals{reader.Weight(i)}) {
          StoreAt(start, i, weights);
          i += std::max(weights.lanes(), 1);
        }
      }
    });
  });
}

// Five stages of butterflies, in registers.
void RowEmitter::EmitHadamard(ir::HadamardOp op) {
  constexpr int kLanes = ir::kQ8BlockSize;
  const Val input = AddressOf(op.getInput());
  const Val output = Place(op);
  For("element", 0, Heads(op) * Width(op), kLanes, [&](Val first) {
    Val x = LoadAt(input, first, kLanes);
    for (int apart = 1; apart < kLanes; apart *= 2) {
      const Val partners = Shuffle(x, x, kLanes, [&](int i) { return i ^ apart; });
      const Val sums = partners + x;
      x = Shuffle(sums, partners - x, kLanes, [&](int i) { return (i & apart) == 0 ? i : kLanes + i; });
    }
    StoreAt(output, first, x * kernel::kHadamardFactor);
  });
}

void RowEmitter::EmitPermute(ir::PermuteOp op) {
  const Val input = AddressOf(op.getInput());
  const Val order = AddressOf(op.getOrder());
  const Val output = Place(op);
  ForEachHead(op, [&](Val head) {
    const Val from = Heads(op.getInput()) == 1 ? input : input + head * HeadBytes(op);
    const Val indices = order + head * HeadBytes(op.getOrder());
    const Val to = output + head * HeadBytes(op);
    For("element", 0, Width(op) * 4, 4, [&](Val at) {
      const Val index = Convert(at.type(), Load(F32(), indices + at));
      Store(to + at, Load(F32(), from + Min(Max(index, 0), Width(op) - 1) * 4));
    });
  });
}

void RowEmitter::EmitRopeAngles(ir::RopeAnglesOp op) {
  const int64_t half = Width(op) / 2;
  const Val position = Convert(F32(), LoadIndex(AddressOf(op.getPositions())));
  const Val frequencies = AddressOf(op.getFrequencies());
  const Val output = Place(op);
  ForEachVector(half, frame_.target().lanes, [&](Val i, int lanes) {
    const auto [cos, sin] = CosSin(LoadAt(frequencies, i, lanes) * position);
    StoreAt(output, i, cos);
    StoreAt(output, i + half, sin);
  });
}

void RowEmitter::EmitRope(ir::RopeOp op) {
  const int64_t half = Width(op) / 2;
  const Val input = AddressOf(op.getInput());
  const Val angles = AddressOf(op.getAngles());
  const Val output = Place(op);
  ForEachHead(op, [&](Val head) {
    const Val from = input + head * HeadBytes(op);
    const Val to = output + head * HeadBytes(op);
    ForEachVector(half, frame_.target().lanes, [&](Val i, int lanes) {
      const Val cos = LoadAt(angles, i, lanes);
      const Val sin = LoadAt(angles, i + half, lanes);
      if (!op.getAdjacent()) {
        const auto [a, b] = Rotate(LoadAt(from, i, lanes), LoadAt(from, i + half, lanes), cos, sin);
        StoreAt(to, i, a);
        StoreAt(to, i + half, b);
        return;
      }
      const Val pairs = LoadAt(from, i * 2, 2 * lanes);
      const auto [a, b] = Rotate(Shuffle(pairs, pairs, lanes, [](int j) { return 2 * j; }),
                                 Shuffle(pairs, pairs, lanes, [](int j) { return 2 * j + 1; }), cos, sin);
      StoreAt(to, i * 2, Shuffle(a, b, 2 * lanes, [&](int j) { return j / 2 + j % 2 * lanes; }));
    });
  });
}

}  // namespace gemcut::cpu
