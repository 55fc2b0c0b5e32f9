#include "backends/gpu/spirv/patterns.h"

#include "backends/gpu/simt/workgroup.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

namespace gemcut::gpu {
namespace {

namespace spirv = mlir::spirv;
using Rewriter = mlir::ConversionPatternRewriter;

template <typename Op>
using Conversion = mlir::LogicalResult (*)(Op op, mlir::ValueRange operands, const mlir::TypeConverter& types,
                                           Rewriter& rewriter);

template <typename Op>
class FunctionPattern : public mlir::OpConversionPattern<Op> {
 public:
  FunctionPattern(const mlir::TypeConverter& types, mlir::MLIRContext* context, Conversion<Op> convert)
      : mlir::OpConversionPattern<Op>(types, context, /*benefit=*/2), convert_(convert) {}

  mlir::LogicalResult matchAndRewrite(Op op, Op::Adaptor adaptor, Rewriter& rewriter) const override {
    return convert_(op, adaptor.getOperands(), *this->getTypeConverter(), rewriter);
  }

 private:
  Conversion<Op> convert_;
};

// MLIR's pattern wants the size of a subgroup as a constant.
mlir::LogicalResult ConvertShuffle(mlir::gpu::ShuffleOp op, mlir::ValueRange operands, const mlir::TypeConverter&,
                                   Rewriter& rewriter) {
  const mlir::Value value = spirv::GroupNonUniformShuffleXorOp::create(rewriter, op.getLoc(), spirv::Scope::Subgroup,
                                                                       operands[0], operands[1]);
  rewriter.replaceOp(op, {value, spirv::ConstantOp::getOne(rewriter.getI1Type(), op.getLoc(), rewriter)});
  return mlir::success();
}

// MLIR's patterns would choose OpenCL's instructions.
template <typename From, typename To>
mlir::LogicalResult ConvertMath(From op, mlir::ValueRange operands, const mlir::TypeConverter&, Rewriter& rewriter) {
  rewriter.replaceOpWithNewOp<To>(op, op.getType(), operands);
  return mlir::success();
}

mlir::LogicalResult ConvertBuiltInCall(mlir::func::CallOp call, mlir::ValueRange operands,
                                       const mlir::TypeConverter& types, Rewriter& rewriter) {
  const std::string_view callee = call.getCallee();
  const mlir::Type result = types.convertType(call.getType(0));
  if (callee == kDot4) {
    const auto packed =
        rewriter.getAttr<spirv::PackedVectorFormatAttr>(spirv::PackedVectorFormat::PackedVectorFormat4x8Bit);
    rewriter.replaceOpWithNewOp<spirv::SDotOp>(call, result, operands[0], operands[1], packed);
  } else if (callee == kPackHalves) {
    const auto pair = [](mlir::Type element) { return mlir::VectorType::get({2}, element); };
    const mlir::Value floats =
        spirv::CompositeConstructOp::create(rewriter, call.getLoc(), pair(rewriter.getF32Type()), operands);
    const mlir::Value halves = spirv::FConvertOp::create(rewriter, call.getLoc(), pair(rewriter.getF16Type()), floats);
    rewriter.replaceOpWithNewOp<spirv::BitcastOp>(call, result, halves);
  } else if (callee == kMatrixToFloats) {
    rewriter.replaceOpWithNewOp<spirv::ConvertSToFOp>(call, result, operands[0]);
  } else {
    rewriter.replaceOpWithNewOp<spirv::FunctionCallOp>(call, result, operands, call->getAttrs());
  }
  return mlir::success();
}

// MLIR's pattern would fill a matrix of signed integers with a signless one. Emitters ask only for zeros.
mlir::LogicalResult ConvertMatrixOfZeros(mlir::gpu::SubgroupMmaConstantMatrixOp op, mlir::ValueRange,
                                         const mlir::TypeConverter& types, Rewriter& rewriter) {
  const auto type = types.convertType<spirv::CooperativeMatrixType>(op.getType());
  const mlir::Value zero = spirv::ConstantOp::getZero(type.getElementType(), op.getLoc(), rewriter);
  rewriter.replaceOpWithNewOp<spirv::CompositeConstructOp>(op, type, zero);
  return mlir::success();
}

// Integers are unsigned unless the instruction says otherwise.
mlir::LogicalResult ConvertMatrixProduct(mlir::gpu::SubgroupMmaComputeOp op, mlir::ValueRange operands,
                                         const mlir::TypeConverter&, Rewriter& rewriter) {
  using enum spirv::CooperativeMatrixOperandsKHR;
  const bool has_integers = op.getOpC().getType().getElementType().isInteger();
  const auto signs =
      rewriter.getAttr<spirv::CooperativeMatrixOperandsKHRAttr>(ASigned | BSigned | CSigned | ResultSigned);
  rewriter.replaceOpWithNewOp<spirv::KHRCooperativeMatrixMulAddOp>(op, operands[2].getType(), operands[0], operands[1],
                                                                   operands[2], has_integers ? signs : nullptr);
  return mlir::success();
}

// MLIR's pattern also stores each carried value in a variable, which drivers then keep twice, and which is unset after
// a loop of no iterations. Here the results are the header's phis. Emitters unroll where they want it, and a driver's
// own unrolling causes spills.
mlir::LogicalResult ConvertFor(mlir::scf::ForOp op, mlir::ValueRange operands, const mlir::TypeConverter&,
                               Rewriter& rewriter) {
  const mlir::Location at = op.getLoc();
  llvm::SmallVector<mlir::Value> initial = {operands[0]};
  llvm::append_range(initial, operands.drop_front(3));
  const llvm::SmallVector<mlir::Type> types(mlir::ValueRange(initial).getTypes());
  auto loop = spirv::LoopOp::create(rewriter, at, mlir::TypeRange(types).drop_front(), spirv::LoopControl::DontUnroll);
  mlir::Block* entry = rewriter.createBlock(&loop.getBody());
  mlir::Block* header = rewriter.createBlock(&loop.getBody(), loop.getBody().end(), types,
                                             llvm::SmallVector<mlir::Location>(types.size(), at));
  mlir::Block* latch = rewriter.createBlock(&loop.getBody(), loop.getBody().end());
  spirv::IAddOp::create(rewriter, at, header->getArgument(0), operands[2]);  // ConvertYield ends this block.
  mlir::Block* merge = rewriter.createBlock(&loop.getBody(), loop.getBody().end());
  spirv::MergeOp::create(rewriter, at, header->getArguments().drop_front());

  mlir::TypeConverter::SignatureConversion arguments(types.size());
  for (const mlir::BlockArgument phi : header->getArguments()) arguments.remapInput(phi.getArgNumber(), {phi});
  mlir::Block* body = rewriter.applySignatureConversion(op.getBody(), arguments);
  rewriter.inlineRegionBefore(op.getRegion(), latch);
  rewriter.setInsertionPointToEnd(entry);
  spirv::BranchOp::create(rewriter, at, header, initial);
  rewriter.setInsertionPointToEnd(header);
  const mlir::Value goes_on = spirv::SLessThanOp::create(rewriter, at, header->getArgument(0), operands[1]);
  spirv::BranchConditionalOp::create(rewriter, at, goes_on, body, mlir::ValueRange(), merge, mlir::ValueRange());
  rewriter.replaceOp(op, loop.getResults());
  return mlir::success();
}

mlir::LogicalResult ConvertYield(mlir::scf::YieldOp op, mlir::ValueRange operands, const mlir::TypeConverter&,
                                 Rewriter& rewriter) {
  auto loop = mlir::dyn_cast<spirv::LoopOp>(op->getParentOp());
  if (!loop) return mlir::failure();
  mlir::Block* latch = loop.getContinueBlock();
  llvm::SmallVector<mlir::Value> next = {latch->front().getResult(0)};
  llvm::append_range(next, operands);
  const mlir::Location at = op.getLoc();
  rewriter.replaceOpWithNewOp<spirv::BranchOp>(op, latch, mlir::ValueRange());
  rewriter.setInsertionPointToEnd(latch);
  spirv::BranchOp::create(rewriter, at, loop.getHeaderBlock(), next);
  return mlir::success();
}

}  // namespace

// Mesa converts a matrix of integers to floats by the sign of its type, whatever the instruction says.
void AddSignedSums(mlir::TypeConverter& types) {
  types.addConversion([](mlir::gpu::MMAMatrixType type) -> std::optional<mlir::Type> {
    if (!type.getElementType().isInteger(32)) return std::nullopt;
    return spirv::CooperativeMatrixType::get(mlir::IntegerType::get(type.getContext(), 32, mlir::IntegerType::Signed),
                                             type.getShape()[0], type.getShape()[1], spirv::Scope::Subgroup,
                                             spirv::CooperativeMatrixUseKHR::MatrixAcc);
  });
}

void PopulateOwnPatterns(const mlir::TypeConverter& types, mlir::RewritePatternSet& patterns) {
  const auto add = [&]<typename Op>(Conversion<Op> convert) {
    patterns.add<FunctionPattern<Op>>(types, patterns.getContext(), convert);
  };
  add(&ConvertShuffle);
  add(&ConvertMath<mlir::math::ExpOp, spirv::GLExpOp>);
  add(&ConvertMath<mlir::math::FmaOp, spirv::GLFmaOp>);
  add(&ConvertMath<mlir::math::SqrtOp, spirv::GLSqrtOp>);
  add(&ConvertBuiltInCall);
  add(&ConvertMatrixOfZeros);
  add(&ConvertMatrixProduct);
  add(&ConvertFor);
  add(&ConvertYield);
}

}  // namespace gemcut::gpu
