#include "tools/debug/verify/stepping.h"

#include "backends/cpu/simd/buffers.h"
#include "ir/dialect/values.h"
#include "mlir/AsmParser/AsmParser.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "tools/debug/inspect/dispatch_names.h"
#include "tools/debug/verify/device_values.h"

namespace gemcut::verify {
namespace {

// The bindings that the dispatch writes and that can be read back, with their types.
std::vector<std::pair<const schema::Binding*, mlir::Type>> ReadableResults(const schema::Dispatch& dispatch,
                                                                           const schema::Target& target,
                                                                           mlir::MLIRContext& context) {
  std::vector<std::pair<const schema::Binding*, mlir::Type>> results;
  const bool has_old_layouts = !RunsOnGpu(dispatch, target) && target.cpu_kernel_revision() != cpu::kCpuKernelRevision;
  if (has_old_layouts || inspect::KindOf(dispatch, target) == "attention_parts") return results;
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (!binding->written() || flatbuffers::GetString(binding->name()).empty() || binding->type() == nullptr) continue;
    const mlir::Type type = mlir::parseType(binding->type()->string_view(), &context);
    if (type && (mlir::isa<ir::CacheType>(type) || !ir::HasKeys(type))) results.emplace_back(binding, type);
  }
  return results;
}

absl::StatusOr<Tensor> ReadCacheRows(Executor& executor, const schema::Binding& binding, mlir::Type type,
                                     const Batch& batch) {
  reference::Cache cache = reference::EmptyCache(type);
  RETURN_IF_ERROR(
      ReadCache(executor, binding.index(), type, batch.positions.front(), batch.positions.back() + 1, cache));
  return RowsOf(cache, type, {"", batch});
}

}  // namespace

absl::StatusOr<Stepped> RunOneByOne(Executor& executor, const schema::EntryPoint& entry, const Batch& batch,
                                    mlir::MLIRContext& context, bool only_caches) {
  const schema::Target& target = executor.target();
  ASSIGN_OR_RETURN(const StepSizes sizes, executor.Begin(entry, batch));
  Stepped stepped;
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    auto results = ReadableResults(*dispatch, target, context);
    std::erase_if(results, [&](const auto& result) { return only_caches && !mlir::isa<ir::CacheType>(result.second); });
    const auto buffer = [&](const schema::Binding* binding, mlir::Type type) {
      return DeviceBuffer::Of(executor, *binding, type, sizes, RunsOnGpu(*dispatch, target));
    };
    for (const auto& [binding, type] : results) {
      if (!mlir::isa<ir::CacheType>(type)) buffer(binding, type).Spoil();  // A result that nothing reads may stay so.
    }
    RETURN_IF_ERROR(executor.RunAlone(entry, batch, *dispatch));
    for (const auto& [binding, type] : results) {
      if (mlir::isa<ir::CacheType>(type)) {
        ASSIGN_OR_RETURN(Tensor rows, ReadCacheRows(executor, *binding, type, batch));
        stepped.values.push_back({dispatch, binding->name()->str(), type, std::move(rows)});
      } else if (!buffer(binding, type).IsSpoiled()) {
        stepped.values.push_back({dispatch, binding->name()->str(), type, buffer(binding, type).Read()});
      }
    }
  }
  const auto* output = reinterpret_cast<const float*>(executor.buffer(entry.first_output()));
  stepped.output.assign(output, output + FirstOutput(entry).width());
  return stepped;
}

// Only the caches outlast a whole step, so they locate the fault. An encoder's layers all write the same ones.
absl::StatusOr<Fault> FaultInBarriers(Executor& executor, const schema::EntryPoint& entry, const Batch& batch,
                                      std::span<const float> output, mlir::MLIRContext& context) {
  std::vector<Tensor> together;
  for (const schema::Dispatch* dispatch : *entry.dispatches()) {
    for (const auto& [binding, type] : ReadableResults(*dispatch, executor.target(), context)) {
      if (!mlir::isa<ir::CacheType>(type) || !IsSampled(entry.kind())) continue;
      ASSIGN_OR_RETURN(Tensor rows, ReadCacheRows(executor, *binding, type, batch));
      together.push_back(std::move(rows));
    }
  }
  ASSIGN_OR_RETURN(const Stepped alone, RunOneByOne(executor, entry, batch, context, /*only_caches=*/true));
  const auto differ = [](const Tensor& a, const Tensor& b) {
    return !FirstNotFinite(b) && std::ranges::max(RowErrors(a, b)) > kRoundingLimit;
  };
  Fault fault = {{"kind", "barrier"}, {"entry", entry.name()->str()}, {"position", batch.positions.back()}};
  for (const auto& [rows, value] : llvm::zip(together, alone.values)) {
    if (!differ(rows, value.rows)) continue;
    fault["dispatch"] =
        std::find(entry.dispatches()->begin(), entry.dispatches()->end(), value.dispatch) - entry.dispatches()->begin();
    fault["cause"] =
        Cat("the first sign is in %", value.name, ", so it is at or before ", inspect::TitleOf(*value.dispatch));
    return fault;
  }
  fault["cause"] = "only the output shows it";
  return differ(AsRow(output), AsRow(alone.output)) ? fault : Fault();
}

}  // namespace gemcut::verify
