// metal-to-spirv ARTIFACT SHADERS.mlir: writes the shaders of an artifact for Metal as SPIR-V, to
// ARTIFACT.spirv/OFFSET, so that Asahi's compiler can count their registers.
//
// Asahi has no matrix instructions. So each matrix becomes the registers that a lane has of it, two of f32 or one of
// two f16, and each op on it becomes one that reads and writes those. The code needs as many registers, but it computes
// nonsense and must never run.
#include <iostream>

#include "backends/gpu/simt/workgroup.h"
#include "backends/gpu/spirv/spirv.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Parser/Parser.h"
#include "runtime/artifact/artifact.h"
#include "runtime/platform/file.h"

namespace gemcut::gpu {
namespace {

namespace ops = mlir::gpu;
using kernel::Create;

Val Join(mlir::Type type, const Vals& lanes) {
  return Val(Create<mlir::vector::FromElementsOp>(type, llvm::map_to_vector(lanes, [](Val x) { return x.value(); })));
}

Val Pair(Val first, Val second) { return Join(kernel::F32(2), {first, second}); }

mlir::Type ElementOf(mlir::Value array) { return mlir::cast<mlir::MemRefType>(array.getType()).getElementType(); }

// Four lanes share each row.
mlir::Value OwnIndex(auto access) {
  const auto as_integer = [](mlir::Value index) {
    return Val(Create<mlir::arith::IndexCastOp>(kernel::Int(32), index));
  };
  const Val row = as_integer(Create<ops::LaneIdOp>(mlir::IntegerAttr())) / 4;
  const int64_t stride = std::max<int64_t>(access.getLeadDimension().getSExtValue(), 1);
  return ToIndex(as_integer(access.getIndices().front()) + row * stride);
}

Val InLanes(ops::SubgroupMmaLoadMatrixOp op) {
  const mlir::Value array = op->getOperand(0), index = OwnIndex(op);
  const Val item(Create<mlir::memref::LoadOp>(array, mlir::ValueRange(index)));
  const Val first = AsFloat(item.lanes() == 0 ? item : Lane(item, 0));
  if (mlir::cast<ops::MMAMatrixType>(op.getType()).getElementType().isF16()) return Pair(first, first);
  return Pair(first, item.lanes() == 0 ? first + 1 : AsFloat(Lane(item, 1)));
}

Val InLanes(ops::SubgroupMmaStoreMatrixOp op) {
  const mlir::Value array = op->getOperand(1), index = OwnIndex(op);
  const Val sums(op->getOperand(0)), first = AsBits(Lane(sums, 0)), second = AsBits(Lane(sums, 1));
  Create<mlir::memref::StoreOp>(Join(ElementOf(array), {first, second, first, second}).value(), array,
                                mlir::ValueRange(index));
  return {};
}

// The second sum depends on the first, or a compiler would find that the two are equal.
Val InLanes(ops::SubgroupMmaComputeOp op) {
  const Val left(op->getOperand(0)), right(op->getOperand(1)), sums(op->getOperand(2));
  const Val first = FusedMultiplyAdd(Lane(left, 0), Lane(right, 0), Lane(sums, 0));
  return Pair(first, FusedMultiplyAdd(FusedMultiplyAdd(Lane(left, 1), Lane(right, 1), first), first, Lane(sums, 1)));
}

Val InLanes(ops::SubgroupMmaElementwiseOp op) {
  const Val a(op->getOperand(0)), b(op->getOperand(1));
  return op.getOpType() == ops::MMAElementwiseOp::ADDF ? a + b : a * b;
}

Val InLanes(ops::SubgroupMmaConstantMatrixOp op) { return Pair(Val(op->getOperand(0)), Val(op->getOperand(0))); }

void ReplaceMatrices(mlir::Operation* shader) {
  const kernel::EmitInto scope(&shader->getRegion(0).front());
  const auto retype = [](mlir::ValueRange values) {
    for (mlir::Value value : values) {
      if (mlir::isa<ops::MMAMatrixType>(value.getType())) value.setType(kernel::F32(2));
    }
  };
  shader->walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    return llvm::TypeSwitch<mlir::Operation*, mlir::WalkResult>(op)
        .Case<ops::SubgroupMmaLoadMatrixOp, ops::SubgroupMmaStoreMatrixOp, ops::SubgroupMmaComputeOp,
              ops::SubgroupMmaElementwiseOp, ops::SubgroupMmaConstantMatrixOp>([&](auto known) {
          kernel::Builder().setInsertionPoint(op);
          const Val lanes = InLanes(known);
          if (op->getNumResults() != 0) op->getResult(0).replaceAllUsesWith(lanes.value());
          op->erase();
          return mlir::WalkResult::skip();
        })
        .Default([&](mlir::Operation*) {
          retype(op->getResults());
          for (mlir::Region& region : op->getRegions()) retype(region.getArguments());
          return mlir::WalkResult::advance();
        });
  });
  // The expression layer leaves numbers of 64 bits, which SPIR-V refuses.
  shader->walk([](mlir::arith::ConstantOp number) {
    if (number.use_empty()) number.erase();
  });
}

absl::Status WriteSpirv(const std::string& path, const std::string& dump) {
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(path));
  const auto& shaders = *artifact->manifest().targets()->Get(0)->shaders();
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  LoadDialects(context);
  const auto code = mlir::parseSourceFile<mlir::ModuleOp>(dump, &context);
  if (!code || code.get().getBody()->getOperations().size() != shaders.size())
    return Invalid(dump, " does not have the shaders of ", path, "; compile both at once, with --dump-ir");
  const std::filesystem::path folder = path + ".spirv";
  std::filesystem::create_directories(folder);
  std::set<uint64_t> done;
  for (uint32_t number = 0; mlir::Operation& kernel : *code.get().getBody()) {
    schema::ShaderT shader;
    shaders.Get(number++)->UnPackTo(&shader);
    if (!done.insert(shader.offset).second) continue;
    shader.matrices = nullptr;
    ReplaceMatrices(&kernel);
    ASSIGN_OR_RETURN(const NamedSpirv spirv, ToSpirv(&kernel, shader));
    RETURN_IF_ERROR(WriteFile(folder / Cat(shader.offset), std::as_bytes(std::span(spirv.words))));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemcut::gpu

int main(int argc, char** argv) {
  const absl::Status status = argc == 3 ? gemcut::gpu::WriteSpirv(argv[1], argv[2])
                                        : gemcut::Invalid("usage: metal-to-spirv ARTIFACT SHADERS.mlir");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
