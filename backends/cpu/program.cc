#include "backends/cpu/program.h"

#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/llvm/machine_code.h"
#include "backends/cpu/matmul/kernels.h"
#include "backends/cpu/rowwise/row_ops.h"
#include "backends/kernel/math.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::cpu {
namespace {

Grid EmitBody(Frame& frame) {
  mlir::Operation* first = &frame.graph().front();
  if (auto linear = mlir::dyn_cast<ir::LinearOp>(first)) {
    return linear.getChoices() ? EmitExpertKernel(frame) : EmitLinearKernel(frame);
  }
  if (mlir::isa<ir::FlashAttentionOpInterface>(first)) return EmitAttentionKernel(frame);
  if (mlir::isa<ir::AttentionOpInterface>(first)) return EmitUnfusedAttentionKernel(frame);
  return EmitRowKernel(frame);
}

}  // namespace

void EmitKernel(mlir::ModuleOp code, llvm::StringRef name, llvm::function_ref<void(mlir::ValueRange arguments)> emit) {
  const kernel::EmitInto module_scope(code.getBody());
  auto builder = mlir::OpBuilder::atBlockEnd(code.getBody());
  const kernel::Type pointer = kernel::Pointer();
  const auto type = builder.getFunctionType({pointer, pointer, kernel::Int(64), pointer}, {});
  // The prefix keeps a kernel named after `tanh` from being taken for the C function.
  auto function = mlir::func::FuncOp::create(builder, code.getLoc(), "kernel." + name.str(), type);
  mlir::Block* body = function.addEntryBlock();
  const kernel::EmitInto function_scope(body);
  for (const auto [argument, known_as] :
       llvm::zip(body->getArguments(), std::array{"bindings", "step", "work_item", "scratch"}))
    kernel::Named(known_as, Val(argument));
  emit(body->getArguments());
  builder.setInsertionPointToEnd(body);
  mlir::func::ReturnOp::create(builder, code.getLoc());
}

absl::Status AddImage(mlir::MLIRContext& context, const Target& target, const Dump& dump, Program& program,
                      llvm::function_ref<void(mlir::ModuleOp code)> emit, const kernel::Headers& headers) {
  program.target.name = target.name;
  program.target.architecture = target.architecture;
  program.target.features = target.features;
  program.target.cpu_kernel_revision = kCpuKernelRevision;
  kernel::LoadDialects(context);
  const mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  const size_t first = program.target.kernels.size();
  const kernel::FusedPolynomials polynomials(target.has_fma);
  emit(*code);
  mlir::PassManager manager(&context);
  manager.addPass(mlir::createCSEPass());
  if (mlir::failed(manager.run(*code))) return absl::InternalError("a generated kernel is invalid; please report it");
  RETURN_IF_ERROR(dump("kernels.mlir", [&](llvm::raw_ostream& out) { kernel::PrintCode(*code, headers, out); }));
  RETURN_IF_ERROR(CheckInterrupt());

  ASSIGN_OR_RETURN(const std::string object, CompileObject(*code, target, dump));
  ASSIGN_OR_RETURN(Image image, Link(object));
  for (const auto& described : llvm::drop_begin(program.target.kernels, first)) {
    described->address = image.addresses.at("kernel." + described->name);
  }
  program.image = std::move(image.elf);
  return absl::OkStatus();
}

absl::Status AddKernels(mlir::ModuleOp module, const Target& target, const Dump& dump, Program& program) {
  kernel::Headers headers;
  const auto emit = [&](mlir::ModuleOp code) {
    for (auto graph : module.getOps<mlir::func::FuncOp>()) {
      if (!graph.isPrivate() || ir::IsOnGpu(graph)) continue;
      EmitKernel(code, graph.getName(), [&](mlir::ValueRange arguments) {
        Frame frame(target, graph, arguments);
        const Grid grid = EmitBody(frame);
        program.AddKernel(graph.getName(), grid).scratch_bytes = frame.scratch_bytes();
        headers["kernel." + graph.getName().str()] = {
            graph, Cat(target.name, "; lanes: ", target.lanes, "; rows in a block: ", grid.rows_per_item,
                       "; work items for each: ", grid.items_per_block, "; bytes of scratch: ", frame.scratch_bytes())};
      });
    }
  };
  return AddImage(*module.getContext(), target, dump, program, emit, headers);
}

}  // namespace gemcut::cpu
