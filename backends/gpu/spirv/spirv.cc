// MLIR's own patterns convert the ops. The shader's interface, and what Vulkan wants said of its memory and arithmetic,
// are added here.
#include "backends/gpu/spirv/spirv.h"

#include "backends/gpu/simt/workgroup.h"
#include "backends/gpu/spirv/patterns.h"
#include "ir/dialect/names.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/GPUToSPIRV/GPUToSPIRV.h"
#include "mlir/Conversion/MemRefToSPIRV/MemRefToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/Target/SPIRV/Serialization.h"

namespace gemcut::gpu {
namespace {

namespace spirv = mlir::spirv;
using spirv::Capability;
using spirv::StorageClass;

spirv::VerCapExtAttr Requirements(mlir::MLIRContext* context, const schema::ShaderT& shader, bool packs_halves) {
  std::vector capabilities = {Capability::Shader};
  // The serializer wants the second in order to write lines, and TakeNames removes it again.
  std::vector extensions = {spirv::Extension::SPV_KHR_storage_buffer_storage_class,
                            spirv::Extension::SPV_KHR_non_semantic_info};
  if (shader.subgroups)
    llvm::append_values(capabilities, Capability::GroupNonUniform, Capability::GroupNonUniformShuffle);
  if (shader.integer_dot) {
    llvm::append_values(capabilities, Capability::DotProduct, Capability::DotProductInput4x8BitPacked);
    extensions.push_back(spirv::Extension::SPV_KHR_integer_dot_product);
  }
  if (packs_halves) {
    llvm::append_values(capabilities, Capability::Float16, Capability::RoundingModeRTE);
    extensions.push_back(spirv::Extension::SPV_KHR_float_controls);
  }
  if (shader.matrices != nullptr) {
    if (shader.matrices->integers()) capabilities.push_back(Capability::Int8);
    llvm::append_values(capabilities, Capability::CooperativeMatrixKHR, Capability::VulkanMemoryModel);
    llvm::append_values(extensions, spirv::Extension::SPV_KHR_cooperative_matrix,
                        spirv::Extension::SPV_KHR_vulkan_memory_model);
  }
  return spirv::VerCapExtAttr::get(spirv::Version::V_1_3, capabilities, extensions, context);
}

// A stand-in whose calls WithUnpackHalves replaces. Its body is there to import GLSL's instructions.
void AddUnpackHalves(mlir::OpBuilder builder, mlir::func::FuncOp declared) {
  const mlir::Location at = declared.getLoc();
  builder.setInsertionPointToEnd(
      spirv::FuncOp::create(builder, at, declared.getName(), declared.getFunctionType()).addEntryBlock());
  const mlir::Value zero = spirv::ConstantOp::getZero(declared.getResultTypes().front(), at, builder);
  spirv::ReturnValueOp::create(builder, at, spirv::GLFAbsOp::create(builder, at, zero));
}

// Makes a global variable of each of the kernel's arrays, and moves its body into a function without arguments.
spirv::FuncOp MoveKernel(mlir::gpu::GPUFuncOp kernel, const schema::ShaderT& shader, const mlir::TypeConverter& types,
                         spirv::ModuleOp module) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  const mlir::Location at = kernel.getLoc();
  auto main = spirv::FuncOp::create(builder, at, "main", builder.getFunctionType({}, {}));
  auto inside = mlir::OpBuilder::atBlockEnd(main.addEntryBlock());
  builder.setInsertionPoint(main);
  for (mlir::BlockArgument array : kernel.front().getArguments()) {
    const unsigned index = array.getArgNumber();
    const bool is_shared = index >= kernel.getNumArguments();
    const StorageClass storage = index == 0  ? StorageClass::PushConstant
                                 : is_shared ? StorageClass::Workgroup
                                             : StorageClass::StorageBuffer;
    const mlir::MemRefType type = mlir::MemRefType::Builder(mlir::cast<mlir::MemRefType>(array.getType()))
                                      .setMemorySpace(builder.getAttr<spirv::StorageClassAttr>(storage));
    const std::string name = Cat(ir::NameOf(array.getLoc()), "_", index);
    auto global = spirv::GlobalVariableOp::create(builder, at, types.convertType(type), name);
    if (storage == StorageClass::StorageBuffer) {
      const auto binding = kernel.getArgAttrOfType<mlir::IntegerAttr>(index, gpu::kBindingAttr);
      global.setDescriptorSet(0);
      global.setBindingAttr(binding);
      if (!shader.bindings[binding.getInt()].written()) global->setAttr("non_writable", builder.getUnitAttr());
    }
    const mlir::Value pointer = spirv::AddressOfOp::create(inside, at, global);
    array.replaceAllUsesWith(
        mlir::UnrealizedConversionCastOp::create(inside, at, mlir::Type(type), pointer).getResult(0));
  }
  main.front().getOperations().splice(main.front().end(), kernel.front().getOperations());
  return main;
}

mlir::LogicalResult ConvertOps(spirv::FuncOp main, const mlir::SPIRVTypeConverter& types) {
  mlir::RewritePatternSet patterns(main.getContext());
  mlir::ScfToSPIRVContext loops;
  PopulateOwnPatterns(types, patterns);
  mlir::arith::populateArithToSPIRVPatterns(types, patterns);
  mlir::populateGPUToSPIRVPatterns(types, patterns);
  mlir::populateGpuWMMAToSPIRVCoopMatrixKHRConversionPatterns(types, patterns);
  mlir::populateMemRefToSPIRVPatterns(types, patterns);
  mlir::populateSCFToSPIRVPatterns(types, loops, patterns);
  mlir::populateVectorToSPIRVPatterns(types, patterns);
  mlir::ConversionTarget target(*main.getContext());
  target.addLegalDialect<spirv::SPIRVDialect>();
  target.addLegalOp<mlir::UnrealizedConversionCastOp>();
  const mlir::ConversionConfig in_place = {.allowPatternRollback = false};  // This is quicker.
  if (mlir::failed(mlir::applyFullConversion(main, target, std::move(patterns), in_place))) return mlir::failure();
  llvm::SmallVector<mlir::UnrealizedConversionCastOp> casts;
  main.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts);
  return mlir::success();
}

// Forbids a driver to reorder or contract arithmetic, except on matrices: emitters ask for each fused multiply-add.
// Atomics get no ordering, because barriers already order what they guard.
void Tighten(mlir::Operation* op) {
  mlir::Builder builder(op);
  if (mlir::isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp, spirv::GLFmaOp>(op) &&
      !mlir::isa<spirv::CooperativeMatrixType>(op->getResult(0).getType())) {
    op->setAttr("no_contraction", builder.getUnitAttr());
  }
  if (auto add = mlir::dyn_cast<spirv::AtomicIAddOp>(op)) add.setSemantics(spirv::MemorySemantics::None);
}

// Under Vulkan's memory model, which matrices need, threads see each other's shared memory only if they ask to.
void ShareExplicitly(mlir::Operation* op) {
  using enum spirv::MemorySemantics;
  if (auto barrier = mlir::dyn_cast<spirv::ControlBarrierOp>(op)) {
    barrier.setMemorySemantics(AcquireRelease | WorkgroupMemory | MakeAvailable | MakeVisible);
  }
  const bool is_matrix = mlir::isa<spirv::KHRCooperativeMatrixLoadOp, spirv::KHRCooperativeMatrixStoreOp>(op);
  if (!is_matrix && !mlir::isa<spirv::LoadOp, spirv::StoreOp>(op)) return;
  if (mlir::cast<spirv::PointerType>(op->getOperand(0).getType()).getStorageClass() != StorageClass::Workgroup) return;
  op->setAttr(is_matrix ? "memory_operand" : "memory_access",
              spirv::MemoryAccessAttr::get(op->getContext(), spirv::MemoryAccess::NonPrivatePointer));
}

void AddEntryPoint(spirv::ModuleOp module, spirv::FuncOp main, int threads, bool packs_halves) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  llvm::SmallVector<mlir::Attribute> inputs;
  for (auto global : module.getOps<spirv::GlobalVariableOp>()) {
    if (global.storageClass() == StorageClass::Input) inputs.push_back(mlir::SymbolRefAttr::get(global));
  }
  spirv::EntryPointOp::create(builder, main.getLoc(), spirv::ExecutionModel::GLCompute, main, inputs);
  spirv::ExecutionModeOp::create(builder, main.getLoc(), main, spirv::ExecutionMode::LocalSize, {threads, 1, 1});
  if (packs_halves)
    spirv::ExecutionModeOp::create(builder, main.getLoc(), main, spirv::ExecutionMode::RoundingModeRTE, {16});
}

}  // namespace

absl::StatusOr<NamedSpirv> ToSpirv(mlir::Operation* kernel, const schema::ShaderT& shader) {
  mlir::MLIRContext* context = kernel->getContext();
  context->loadDialect<spirv::SPIRVDialect>();
  const bool packs_halves = mlir::SymbolTable::lookupSymbolIn(kernel, gpu::kPackHalves) != nullptr;
  const spirv::VerCapExtAttr requirements = Requirements(context, shader, packs_halves);
  const auto environment = spirv::TargetEnvAttr::get(requirements, spirv::getDefaultResourceLimits(context));
  mlir::SPIRVTypeConverter types(environment);
  mlir::populateMMAToSPIRVCoopMatrixTypeConversion(types);
  AddSignedSums(types);

  mlir::OpBuilder detached(context);
  const mlir::OwningOpRef<spirv::ModuleOp> module = spirv::ModuleOp::create(
      detached, kernel->getLoc(), spirv::AddressingModel::Logical,
      shader.matrices != nullptr ? spirv::MemoryModel::Vulkan : spirv::MemoryModel::GLSL450, requirements);
  module.get()->setAttr(spirv::getTargetEnvAttrName(), environment);
  if (mlir::Operation* declared = mlir::SymbolTable::lookupSymbolIn(kernel, gpu::kUnpackHalves)) {
    AddUnpackHalves(mlir::OpBuilder::atBlockEnd(module.get().getBody()), mlir::cast<mlir::func::FuncOp>(declared));
  }
  auto function = mlir::cast<mlir::gpu::GPUFuncOp>(mlir::SymbolTable::lookupSymbolIn(kernel, "main"));
  spirv::FuncOp main = MoveKernel(function, shader, types, *module);
  function.erase();

  const auto failure = [&] {
    return absl::InternalError(Cat("the shader ", shader.name, " has no SPIR-V; please report it"));
  };
  main.walk([](mlir::scf::ForOp loop) { loop->setLoc(loop.getInductionVar().getLoc()); });
  if (mlir::failed(ConvertOps(main, types))) return failure();
  main.walk(Tighten);
  if (shader.matrices != nullptr) main.walk(ShareExplicitly);
  AddEntryPoint(*module, main, static_cast<int>(shader.threads), packs_halves);
  // Replaces each loop's results with the values that it yields. The serializer would do so only on reaching the loop,
  // which is too late for the phis of a loop around it.
  main.walk([](spirv::LoopOp loop) { loop.replaceAllUsesWith(loop.getMergeBlock()->back().getOperands()); });
  llvm::SmallVector<uint32_t, 0> words;
  const std::vector<std::string> marked = MarkNames(*module);
  if (mlir::failed(spirv::serialize(*module, words, {.emitDebugInfo = true}))) return failure();
  return TakeNames(WithUnpackHalves(words, gpu::kUnpackHalves), marked);
}

}  // namespace gemcut::gpu
