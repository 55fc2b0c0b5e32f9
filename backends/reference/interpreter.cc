#include "backends/reference/interpreter.h"

#include "ir/dialect/values.h"

namespace gemcut::reference {
namespace {

absl::Status CheckBatch(const Batch& batch) {
  if (batch.positions.size() != batch.tokens.size() || batch.sequences.size() != batch.tokens.size()) {
    return Invalid("the batch's lists differ in length; give each row a token, a position and a sequence");
  }
  RETURN_IF_ERROR(CheckIndices(batch.positions, INT32_MAX, "position"));
  return CheckIndices(batch.wanted, std::ssize(batch.tokens), "wanted row");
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
  if (!function || !function.isPublic()) {
    return Invalid("the module has no entry point named ", entry, "; name one of its public functions");
  }
  RETURN_IF_ERROR(CheckBatch(batch));

  Data arguments = {Share(batch.tokens), Share(batch.positions), Share(batch.sequences), Share(batch.wanted)};
  const auto caches = ir::CachesOf(function);
  if (function.getNumArguments() - caches.size() > ir::kStates) {
    Tensor states(std::ssize(batch.tokens), 1, ir::LastAxis(function.getArgument(ir::kStates).getType()));
    if (batch.states.size() != states.values.size() || batch.rotary_positions.size() != batch.tokens.size()) {
      return Invalid(entry, " guesses from states; give each row a state and a rotary position");
    }
    states.values = batch.states;
    llvm::append_values(arguments, Share(std::move(states)), Share(batch.rotary_positions));
  }
  for (const auto [layer, cache] : llvm::enumerate(caches)) {
    arguments.push_back(Share(layer < caches_.size() ? caches_[layer] : EmptyCache(cache.getType())));
  }
  ASSIGN_OR_RETURN(const Data results, Walk(function, arguments, visit));

  caches_.clear();
  for (const auto& cache : llvm::ArrayRef(results).take_back(caches.size())) caches_.push_back(std::get<Cache>(*cache));
  if (results.size() - caches.size() > ir::kNextStates) states_ = std::get<Tensor>(*results[ir::kNextStates]).values;
  return std::get<Tensor>(*results.front()).values;
}

absl::StatusOr<std::vector<float>> Interpreter::Run(std::string_view entry, const Batch& batch) {
  return Run(entry, batch, ThroughDispatches([&](mlir::Operation* op, auto /*names*/, const Data& operands) {
               return evaluate_(op, operands);
             }));
}

}  // namespace gemcut::reference
