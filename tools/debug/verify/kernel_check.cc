#include "tools/debug/verify/kernel_check.h"

#include "backends/cpu/simd/buffers.h"
#include "backends/gpu/formats/codebooks.h"
#include "backends/gpu/simt/buffers.h"
#include "ir/dialect/values.h"
#include "mlir/Support/DebugStringHelper.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "tools/debug/inspect/dispatch_names.h"
#include "tools/debug/verify/device_values.h"
#include "tools/debug/verify/kernel_reference.h"

namespace gemcut::verify {
namespace {

using reference::Data;

// Cooperative matrices round each factor to f16.
constexpr double kHalvesLimit = 1.0 / 512;

// The binding of each operand and result. A cache that is written has the same for both.
struct Bindings {
  Bindings(ir::DispatchOp op, const schema::Dispatch& dispatch) {
    std::vector<const schema::Binding*> written_caches, written_buffers;
    for (const schema::Binding* binding : *dispatch.bindings()) {
      if (flatbuffers::GetString(binding->type()) == gpu::kCodebooksName) continue;
      const bool is_cache = binding->space() == schema::Space::Cache;
      if (binding->written()) (is_cache ? written_caches : written_buffers).push_back(binding);
      if (binding->space() != schema::Space::PageTable && (is_cache || !binding->written()))
        operands.push_back(binding);
    }
    if (written_caches.size() + written_buffers.size() != op.getNumResults()) return;
    for (const mlir::Type type : op.getResultTypes()) {
      auto& kind = mlir::isa<ir::CacheType>(type) ? written_caches : written_buffers;
      if (kind.empty()) return;
      results.push_back(kind.front());
      kind.erase(kind.begin());
    }
  }

  std::vector<const schema::Binding*> operands, results;
};

// Drops a cache's window from its type. The window does not affect the layout, and a wrong one must show as a fault.
std::string LayoutOf(const std::string& type) {
  return type.substr(0, type.find_first_of(type.starts_with("!gemcut.cache") ? ",>" : ""));
}

bool AreOfTypes(const std::vector<const schema::Binding*>& bindings, mlir::TypeRange types) {
  return llvm::equal(bindings, types, [](const schema::Binding* binding, mlir::Type type) {
    return ir::IsWeight(type) ? binding->space() == schema::Space::Weight
                              : LayoutOf(flatbuffers::GetString(binding->type())) == LayoutOf(mlir::debugString(type));
  });
}

// For a split without keys, a device may leave the accumulators unwritten, and store a finite maximum. This gives such
// splits the reference's values.
Data WithEmptySplitsFilled(const Data& splits) {
  auto accumulators = std::get<Tensor>(*splits[0]), stats = std::get<Tensor>(*splits[1]);
  for (int64_t head = 0; head < accumulators.rows * accumulators.heads; ++head) {
    float& max_score = stats.values[2 * head];
    const bool is_empty = stats.values[2 * head + 1] == 0 && max_score <= gpu::kInitialMaxScore;
    if (!is_empty) continue;
    max_score = -INFINITY;
    std::fill_n(&accumulators.values[head * accumulators.width], accumulators.width, 0);
  }
  return {reference::Share(std::move(accumulators)), reference::Share(std::move(stats))};
}

// One step on the device, a dispatch at a time.
class DeviceStep {
 public:
  DeviceStep(Executor& executor, const schema::EntryPoint& entry, const Batch& batch)
      : executor_(executor), entry_(entry), batch_(batch) {}

  absl::Status Begin() {
    ASSIGN_OR_RETURN(sizes_, executor_.Begin(entry_, batch_));
    return absl::OkStatus();
  }

  // Runs one dispatch and returns its results. A cache is the reference's, updated with the rows that the device
  // wrote. A result that nothing reads may be null.
  absl::StatusOr<Data> Run(ir::DispatchOp op, const schema::Dispatch& dispatch, const Data& operands,
                           const KernelReference& kernel) {
    const Bindings bindings(op, dispatch);
    const auto buffer = [&](const schema::Binding* binding, mlir::Type type) {
      return DeviceBuffer::Of(executor_, *binding, type, sizes_, ir::IsOnGpu(op));
    };
    for (const auto& [binding, type] : llvm::zip_equal(bindings.results, op.getResultTypes())) {
      if (binding->space() == schema::Space::Buffer) buffer(binding, type).Spoil();
    }
    for (const auto& [binding, type, datum] : llvm::zip_equal(bindings.operands, op.getOperandTypes(), operands)) {
      if (binding->space() == schema::Space::Buffer)
        buffer(binding, type).Write(*datum, kernel.Has<ir::SoftmaxOp>() ? -INFINITY : 0);
    }
    RETURN_IF_ERROR(executor_.RunAlone(entry_, batch_, dispatch));

    Data results;
    for (const auto& [binding, value, expected] :
         llvm::zip_equal(bindings.results, op.getResults(), kernel.results())) {
      if (binding->space() == schema::Space::Cache) {
        auto cache = std::get<reference::Cache>(*expected);
        const reference::Indices& positions = batch_.positions;
        RETURN_IF_ERROR(
            ReadCache(executor_, binding->index(), value.getType(), positions.front(), positions.back() + 1, cache));
        results.push_back(reference::Share(std::move(cache)));
      } else if (const DeviceBuffer written = buffer(binding, value.getType());
                 value.use_empty() && written.IsSpoiled()) {
        results.emplace_back();
      } else {
        const bool has_keys = ir::HasKeys(value.getType());
        results.push_back(
            reference::Share(has_keys ? WithWidth(written.Read(), std::get<Tensor>(*expected).width) : written.Read()));
      }
    }
    return kernel.Has<ir::AttentionPartsOp>() ? WithEmptySplitsFilled(results) : results;
  }

  double LimitOf(const schema::Dispatch& dispatch) const {
    return executor_.RoundsToHalves(dispatch, sizes_) ? kHalvesLimit : kRoundingLimit;
  }

 private:
  Executor& executor_;
  const schema::EntryPoint& entry_;
  const Batch& batch_;
  StepSizes sizes_;
};

}  // namespace

bool HasDispatchesOf(const schema::Target& target, mlir::ModuleOp planned) {
  if (target.image()->size() != 0 && target.cpu_kernel_revision() != cpu::kCpuKernelRevision) return false;
  const auto is_same = [&](const schema::Dispatch* dispatch, ir::DispatchOp op) {
    const Bindings bindings(op, *dispatch);
    return RunsOnGpu(*dispatch, target) == ir::IsOnGpu(op) && AreOfTypes(bindings.operands, op.getOperandTypes()) &&
           AreOfTypes(bindings.results, op.getResultTypes());
  };
  return llvm::all_of(*target.entry_points(), [&](const schema::EntryPoint* entry) {
    auto function = planned.lookupSymbol<mlir::func::FuncOp>(entry->name()->str());
    return function && llvm::equal(*entry->dispatches(), function.getOps<ir::DispatchOp>(), is_same);
  });
}

absl::StatusOr<Fault> KernelCheck::Run(const Step& step) {
  ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor_.FindEntry(step.entry));
  DeviceStep device(executor_, *entry, step.batch);
  RETURN_IF_ERROR(device.Begin());
  std::vector<Worst>& worst = worst_[entry];
  worst.resize(entry->dispatches()->size());
  Fault fault;
  uint32_t next = 0;
  const auto visit = [&](mlir::Operation* op, llvm::ArrayRef<std::string> names,
                         const Data& operands) -> absl::StatusOr<Data> {
    auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op);
    if (!dispatch) return evaluate_(op, operands);
    const uint32_t number = next++;
    const schema::Dispatch& compiled = *entry->dispatches()->Get(number);
    KernelReference kernel(dispatch, operands, step, evaluate_, device.LimitOf(compiled));
    RETURN_IF_ERROR(kernel.Run());
    ASSIGN_OR_RETURN(const Data actual, device.Run(dispatch, compiled, operands, kernel));

    Data results = kernel.results();
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i] == nullptr) continue;
      ASSIGN_OR_RETURN(const KernelReference::Verdict verdict, kernel.Judge(i, *actual[i]));
      if (verdict.error * worst[number].limit > worst[number].error * verdict.limit)
        worst[number] = {verdict.error, verdict.limit};
      if (verdict.error > verdict.limit && fault.is_null()) {
        fault = kernel.Describe(i, names[i], *actual[i], verdict);
        fault["dispatch"] = number;
      }
      if (std::holds_alternative<reference::Cache>(*actual[i])) results[i] = actual[i];
    }
    return results;
  };
  RETURN_IF_ERROR(interpreter_.Run(step.entry, step.batch, visit).status());
  return fault;
}

nlohmann::json KernelCheck::Errors() const {
  const schema::Target& target = *executor_.placement().target;
  nlohmann::json entries = nlohmann::json::array();
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    if (!worst_.contains(entry)) continue;
    nlohmann::json dispatches;
    for (const auto& [dispatch, worst] : llvm::zip_equal(*entry->dispatches(), worst_.at(entry))) {
      dispatches.push_back({{"name", inspect::TitleOf(*dispatch)},
                            {"kernel", inspect::KernelOf(*dispatch, target)},
                            {"error", Number(worst.error)},
                            {"limit", worst.limit}});
    }
    entries.push_back({{"name", entry->name()->str()}, {"dispatches", dispatches}});
  }
  return entries;
}

}  // namespace gemcut::verify
