#include "backends/gpu/simt/frame.h"

#include "backends/kernel/listing.h"

namespace gemcut::gpu {
namespace {

int CountCaches(mlir::ValueRange values) {
  return static_cast<int>(llvm::count_if(values.getTypes(), llvm::IsaPred<ir::CacheType>));
}

}  // namespace

bool BindsCodebooks(mlir::func::FuncOp graph) {
  return llvm::any_of(graph.getArgumentTypes(), [](mlir::Type type) {
    const auto matrix = mlir::dyn_cast<ir::MatrixType>(type);
    return matrix && matrix.getLayout() == ir::Layout::kPlanes && matrix.getEncoding().codebook != nullptr;
  });
}

Frame::Frame(mlir::ModuleOp code, const std::string& name, const Capabilities& capabilities, mlir::func::FuncOp graph)
    : Workgroup(code, name, capabilities), graph_(graph) {
  if (!graph) return;
  std::vector<std::string> names = kernel::BindingNames(graph);
  if (BindsCodebooks(graph)) names.emplace_back("codebooks");
  names.insert(names.end(), {"operands", "partial_sums", "partial_softmaxes"});  // As in Scratch.
  NameBindings(std::move(names));
}

int Frame::BindingsBefore(unsigned argument) {
  return static_cast<int>(argument) + CountCaches(graph().getArguments().take_front(argument));
}

int Frame::BindingOf(mlir::Value argument) {
  return BindingsBefore(mlir::cast<mlir::BlockArgument>(argument).getArgNumber());
}

int Frame::BindingsBeforeResult(unsigned index) {
  return BindingsBefore(graph().getNumArguments()) + static_cast<int>(index) - CountCaches(results().take_front(index));
}

Memory Frame::Result(unsigned index) { return Buffer(BindingsBeforeResult(index)); }

Memory Frame::ScratchBuffer(Scratch buffer, ScratchSize size) {
  const auto number = static_cast<int>(buffer);
  if (std::ssize(scratch_) <= number) scratch_.resize(number + 1);
  scratch_[number] = size;
  return Buffer(BindingsBeforeResult(results().size()) + int{BindsCodebooks(graph_)} + number);
}

bool Frame::IsReadLater(unsigned index) {
  return llvm::any_of(ir::EntryPoints(graph_->getParentOfType<mlir::ModuleOp>()), [&](mlir::func::FuncOp entry) {
    return llvm::any_of(entry.getOps<ir::DispatchOp>(), [&](ir::DispatchOp dispatch) {
      return dispatch.getKernel() == graph_.getName() && !dispatch.getResult(index).use_empty();
    });
  });
}

Val Frame::IsBound(Val unit) const {
  const Val not_before = unit >= Constant(&LaunchConstants::first_unit);
  return not_before & (unit < Constant(&LaunchConstants::end_unit));
}

int64_t Frame::Count(mlir::Value value) {
  return ir::IsQuantized(value.getType()) ? ir::LastAxis(value.getType()) : HeadRowWords(value.getType());
}

}  // namespace gemcut::gpu
