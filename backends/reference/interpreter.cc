#include "backends/reference/interpreter.h"

#include "ir/dialect/values.h"

namespace gemcut::reference {
namespace {

template <typename T>
std::vector<T> CopyAs(Bytes bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
  return values;
}

absl::StatusOr<Data> InputsOf(mlir::func::FuncOp entry, const Batch& batch) {
  const std::vector<schema::InputT> declared = ir::DescribeInputs(entry);
  ASSIGN_OR_RETURN(const std::vector<Bytes> bound, BindInputs(entry.getName(), declared, batch));
  RETURN_IF_ERROR(CheckIndices(batch.positions, INT32_MAX, "position"));
  RETURN_IF_ERROR(CheckIndices(batch.wanted, batch.rows(), "wanted row"));
  Data inputs;
  for (const auto& [input, bytes, type] : llvm::zip(declared, bound, entry.getArgumentTypes())) {
    // An omitted input has no bytes, and stands for zeros.
    const int64_t count = input.extent == schema::Extent::Wanted ? std::ssize(batch.wanted) : batch.rows();
    if (input.type == schema::ElementType::I32) {
      inputs.push_back(Share(bytes.empty() ? std::vector<int32_t>(count * input.width) : CopyAs<int32_t>(bytes)));
      continue;
    }
    Tensor rows(count, ir::HeadCount(type), ir::LastAxis(type));
    rows.values = CopyAs<float>(bytes);
    rows.values.resize(count * input.width);
    inputs.push_back(Share(std::move(rows)));
  }
  return inputs;
}

CacheElement ElementOf(ir::CacheType cache) {
  const mlir::Type element = cache.getElementType();
  if (element.isF32()) return CacheElement::kF32;
  if (element.isF16()) return CacheElement::kF16;
  return element.isInteger(8) ? CacheElement::kInt8 : CacheElement::kFp8;
}

}  // namespace

Cache EmptyCache(mlir::Type type) {
  const auto cache = mlir::cast<ir::CacheType>(type);
  return {cache.getHeads(), cache.getHeadDim(), cache.getWindow(), ElementOf(cache), {}};
}

absl::StatusOr<std::vector<float>> Interpreter::Run(std::string_view entry, const Batch& batch, const Visitor& visit) {
  auto function = module_.lookupSymbol<mlir::func::FuncOp>(entry);
  if (!function || !ir::IsDeclared(function)) {
    return Invalid("the module has no entry point named ", entry, "; name a function that has gemcut.outputs");
  }
  ASSIGN_OR_RETURN(Data arguments, InputsOf(function, batch));
  const ir::CacheNumbers numbers(module_);
  for (const auto& takers : llvm::drop_begin(numbers.arguments(), caches_.size())) {
    caches_.push_back(EmptyCache(takers.front().getType()));
  }
  const auto caches = ir::CachesOf(function);
  for (const mlir::Value cache : caches) arguments.push_back(Share(caches_[numbers.Of(cache)]));
  ASSIGN_OR_RETURN(const Data results, Walk(function, arguments, visit));

  for (const auto& [cache, result] : llvm::zip(caches, llvm::ArrayRef(results).take_back(caches.size()))) {
    caches_[numbers.Of(cache)] = std::get<Cache>(*result);
  }
  return std::get<Tensor>(*results.front()).values;
}

absl::StatusOr<std::vector<float>> Interpreter::Run(std::string_view entry, const Batch& batch) {
  return Run(entry, batch, ThroughDispatches([&](mlir::Operation* op, auto /*names*/, const Data& operands) {
               return evaluate_(op, operands);
             }));
}

}  // namespace gemcut::reference
