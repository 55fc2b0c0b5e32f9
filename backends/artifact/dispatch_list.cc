#include "backends/artifact/dispatch_list.h"

#include "backends/artifact/weight_bytes.h"
#include "backends/cpu/simd/buffers.h"
#include "backends/gpu/formats/codebooks.h"
#include "backends/gpu/rowwise/top_k_kernels.h"
#include "backends/gpu/simt/frame.h"
#include "backends/weights/weights.h"
#include "mlir/Support/DebugStringHelper.h"
#include "runtime/artifact/adapter.h"

namespace gemcut {
namespace {

using schema::Space;

schema::Extent ExtentOf(mlir::Type type) { return ir::IsWanted(type) ? schema::Extent::Wanted : schema::Extent::Rows; }

schema::Access AccessOf(ir::MatrixType matrix, mlir::Value argument) {
  if (matrix.getExperts() != 0) return schema::Access::SomeExperts;
  const bool only_gathers =
      matrix.getLayout() != ir::Layout::kPanels && llvm::all_of(argument.getUsers(), llvm::IsaPred<ir::GatherOp>);
  return only_gathers ? schema::Access::SomeRows : schema::Access::Whole;
}

// The entry point's argument that this cache is a version of.
mlir::Value ArgumentOf(mlir::Value cache) {
  while (auto dispatch = cache.getDefiningOp<ir::DispatchOp>()) {
    mlir::func::FuncOp kernel = ir::KernelOf(dispatch);
    mlir::Value inner = kernel.front().getTerminator()->getOperand(mlir::cast<mlir::OpResult>(cache).getResultNumber());
    while (auto write = inner.getDefiningOp<ir::CacheWriteOp>()) inner = write.getCache();
    cache = dispatch.getOperand(mlir::cast<mlir::BlockArgument>(inner).getArgNumber());
  }
  return cache;
}

uint32_t BufferOf(mlir::Value value) {
  const auto result = mlir::cast<mlir::OpResult>(ir::Unreshaped(value));
  return (*mlir::cast<ir::DispatchOp>(result.getOwner()).getBuffers())[result.getResultNumber()];
}

void CountProducts(mlir::func::FuncOp kernel, schema::DispatchT& dispatch) {
  for (mlir::Operation& op : kernel.front()) {
    if (auto linear = mlir::dyn_cast<ir::LinearOp>(op)) {
      const mlir::Type input = linear.getInput().getType();
      dispatch.integer_products = ir::IsQuantized(input);
      for (const mlir::Type output : linear.getResultTypes()) {
        dispatch.products += ir::HeadCount(output) * ir::LastAxis(output) * ir::LastAxis(input);
      }
    } else if (auto attention = mlir::dyn_cast<ir::AttentionOpInterface>(op)) {
      const int64_t head_size = attention.getCache().getType().getHeadDim();
      const int matmuls = mlir::isa<ir::FlashAttentionOpInterface>(op) ? 2 : 1;
      dispatch.products_per_key += matmuls * ir::HeadCount(attention.getInput().getType()) * head_size;
    }
  }
}

class Lister {
 public:
  Lister(const ir::CacheNumbers& caches, Program& program) : caches_(caches), program_(program) {}

  void AddEntryPoint(mlir::func::FuncOp function) {
    schema::EntryPointT& entry = Append(program_.target.entry_points);
    entry.name = function.getName().str();
    for (auto op : function.getOps<ir::DispatchOp>()) {
      AddDispatch(op, Append(entry.dispatches));
      for (const mlir::Value result : op.getResults()) {
        if (!mlir::isa<ir::CacheType>(result.getType())) DescribeBuffer(result, entry);
      }
    }
    Declare(function, entry);
    if (const int64_t vocabulary = gpu::TopKVocabulary(function)) gpu::AddTopKDispatch(vocabulary, program_, entry);
  }

 private:
  void Declare(mlir::func::FuncOp function, schema::EntryPointT& entry) const {
    const ir::Declaration declared = ir::DeclarationOf(function);
    entry.kind = declared.kind;
    for (const schema::InputT& input : ir::DescribeInputs(function)) Append(entry.inputs) = input;
    for (const auto& [name, value] : llvm::zip(declared.outputs, function.front().back().getOperands())) {
      const auto width = static_cast<uint32_t>(ir::RowElements(value.getType()));
      Append(entry.outputs) = {.name = name, .buffer = BufferOf(value), .width = width};
    }
    entry.first_output = entry.outputs.front()->buffer;
    for (const mlir::Value cache : ir::CachesOf(function)) entry.caches.push_back(caches_.Of(cache));
  }

  static void DescribeBuffer(mlir::Value value, schema::EntryPointT& entry) {
    while (entry.buffers.size() <= BufferOf(value)) Append(entry.buffers);
    schema::BufferT& buffer = *entry.buffers[BufferOf(value)];
    const auto type = mlir::cast<mlir::RankedTensorType>(value.getType());
    buffer.extent = ExtentOf(type);
    uint64_t& bytes = ir::HasKeys(type) ? buffer.bytes_per_key : buffer.bytes_per_row;
    bytes =
        std::max<uint64_t>(bytes, ir::IsOnGpu(value.getDefiningOp()) ? 4 * gpu::RowWords(type) : cpu::RowBytes(type));
  }

  void AddDispatch(ir::DispatchOp op, schema::DispatchT& dispatch) {
    const Program::Kernel kernel = program_.kernels.at(op.getKernel());
    dispatch.name = ir::NameOf(op.getLoc());
    dispatch.kernel = kernel.number;
    dispatch.grid =
        std::make_unique<schema::Grid>(ExtentOf(op.getType(0)), kernel.grid.rows_per_item, kernel.grid.items_per_block);
    dispatch.max_items = kernel.grid.max_items;
    dispatch.subitems = kernel.grid.subitems;
    CountProducts(ir::KernelOf(op), dispatch);
    const auto bind = [&](mlir::Value value, Space space, uint32_t index, bool written) {
      schema::BindingT& binding = AddBinding(dispatch, space, index, written);
      binding.type = mlir::debugString(value.getType());
      binding.name = ir::NameOf(ir::Unreshaped(value));
    };
    for (const auto [input, parameter] : llvm::zip(op.getInputs(), ir::KernelOf(op).getArguments())) {
      if (ir::IsWeight(input.getType())) {
        bind(input, Space::Weight, WeightNumber(input, parameter), false);
      } else if (mlir::isa<ir::CacheType>(input.getType())) {
        const uint32_t cache = caches_.Of(ArgumentOf(input));
        bind(input, Space::Cache, cache, llvm::is_contained(op.getResultTypes(), input.getType()));
        bind(input, Space::PageTable, cache, false);
      } else if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(ir::Unreshaped(input))) {
        bind(input, Space::Input, argument.getArgNumber(), false);
      } else {
        bind(input, Space::Buffer, BufferOf(input), false);
      }
    }
    for (const mlir::Value result : op.getResults()) {
      if (!mlir::isa<ir::CacheType>(result.getType())) bind(result, Space::Buffer, BufferOf(result), true);
    }
    if (gpu::BindsCodebooks(ir::KernelOf(op))) {
      AddBinding(dispatch, Space::Weight, CodebooksNumber(), false).type = gpu::kCodebooksName;
    }
  }

  // They are none of the model's parameters, so they have no elements.
  uint32_t CodebooksNumber() {
    const auto [known, is_new] = weight_numbers_.try_emplace(gpu::kCodebooksName, program_.weights.size());
    if (is_new) {
      program_.weights.emplace_back();
      schema::WeightT& described = Append(program_.target.weights);
      described.name = described.encoding = gpu::kCodebooksName;
      described.size = gpu::AllCodebooks().size_bytes();
    }
    return known->second;
  }

  // Entry points that derive a weight in the same way share it.
  uint32_t WeightNumber(mlir::Value weight, mlir::Value parameter) {
    const auto [known, is_new] = weight_numbers_.try_emplace(DerivationOf(weight), program_.weights.size());
    const auto matrix = mlir::dyn_cast<ir::MatrixType>(weight.getType());
    const schema::Access access = matrix ? AccessOf(matrix, parameter) : schema::Access::Whole;
    if (is_new) {
      program_.weights.push_back(weight);
      schema::WeightT& described = Append(program_.target.weights);
      described.name = SourceNameOf(weight);
      described.encoding = matrix ? matrix.getEncodingName().str() : "f32";
      described.elements = matrix ? matrix.getAllRows() * matrix.getColumns() : ir::LastAxis(weight.getType());
      described.access = access;
      described.size = WeightSize(weight);
      if (matrix && matrix.getLayout() == ir::Layout::kPlanes)
        described.unit_bytes = described.size / gpu::Units(matrix);
      if (matrix && matrix.getExperts() == kAdapterSlots && IsLoraWeight(described.name)) {
        described.slot_shape = std::make_unique<schema::SlotShape>(matrix.getRows(), matrix.getColumns(),
                                                                   matrix.getLayout() == ir::Layout::kPlanes);
        described.elements = 0;
      }
    }
    if (access == schema::Access::Whole) program_.target.weights[known->second]->access = access;
    return known->second;
  }

  const ir::CacheNumbers& caches_;
  Program& program_;
  llvm::StringMap<uint32_t> weight_numbers_;
};

}  // namespace

void ListDispatches(mlir::ModuleOp module, Program& program) {
  program.target.page_tokens = kPageTokens;
  const ir::CacheNumbers caches(module);
  for (const auto& arguments : caches.arguments()) {
    const auto type = mlir::cast<ir::CacheType>(arguments.front().getType());
    schema::CacheT& cache = Append(program.target.caches);
    cache.window = type.getWindow();
    const bool on_gpu = llvm::any_of(arguments, [](mlir::Value v) { return llvm::any_of(v.getUsers(), ir::IsOnGpu); });
    cache.page_bytes = on_gpu ? 4 * gpu::PageLayout(type).page_words : cpu::PageLayout(type).page_bytes;
  }
  Lister lister(caches, program);
  for (const mlir::func::FuncOp entry : ir::EntryPoints(module)) lister.AddEntryPoint(entry);
}

}  // namespace gemcut
