#include "runtime/devices/cpu/cpu_device.h"

#include <algorithm>

#include "runtime/devices/cpu/image.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/cpu.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/kernel_call.h"
#include "runtime/platform/options.h"

namespace gemcut {
namespace {

// With fewer, the threads that finish first would idle for much of a dispatch.
constexpr int64_t kItemsPerThread = 4;

// Why this machine cannot run `target`, or nothing if it can.
std::string Obstacle(const schema::Target& target) {
  if (target.architecture()->string_view().empty()) return "";
  if (target.architecture()->str() != HostArchitecture()) {
    return Cat("an ", target.architecture()->str(), " processor, and this one is ", HostArchitecture());
  }
  std::string missing;
  for (const flatbuffers::String* feature : *target.features()) {
    if (!HostHasFeature(feature->str())) missing += Cat(missing.empty() ? "" : ", ", feature->str());
  }
  if (missing.empty()) return "";
  const std::string name = target.name()->str();
  return Cat(IsCommandLine() ? OptionSetTo(Option::kCompileCpu, name) : name, ", and this processor lacks ", missing);
}

// Attention over blocks of rows starts with those that see the most keys.
ItemOrder OrderOf(const schema::Dispatch& dispatch) {
  const bool is_block_attention = dispatch.products_per_key() != 0 && dispatch.grid()->rows_per_item() > 1;
  return is_block_attention ? ItemOrder::kHeaviestFirst : ItemOrder::kHomeRanges;
}

}  // namespace

absl::StatusOr<const schema::Target*> ChooseCpuTarget(const Artifact& artifact, std::string_view device) {
  std::string obstacle = "another device";
  for (const schema::Target* target : *artifact.manifest().targets()) {
    if (target->device()->string_view() != device) continue;
    obstacle = Obstacle(*target);
    if (obstacle.empty()) return target;
  }
  return absl::FailedPreconditionError(Cat(artifact.path(), " was compiled for ", obstacle,
                                           "; recompile the checkpoint here with ",
                                           OptionSetTo(Option::kCompileCpu, "native")));
}

absl::StatusOr<std::shared_ptr<ThreadPool>> StartThreads(int threads) {
  if (threads < 1 || threads > kMaxThreads) {
    return Invalid("cannot run on ", threads, " threads; give ", OptionName(Option::kThreads), " from 1 to ",
                   kMaxThreads);
  }
  return std::make_shared<ThreadPool>(threads);
}

absl::StatusOr<std::unique_ptr<CpuDevice>> CpuDevice::Load(const Artifact& artifact, const schema::Target& target,
                                                           std::shared_ptr<ThreadPool> pool) {
  std::unique_ptr<CpuDevice> device(new CpuDevice(std::move(pool)));
  ASSIGN_OR_RETURN(device->image_, LoadImage(artifact.Read(*target.image())));
  for (const schema::Kernel* kernel : *target.kernels()) {
    if (kernel->address() >= device->image_->size()) {
      return absl::DataLossError(Cat(artifact.path(), " has a kernel outside its image; recompile it"));
    }
    device->kernels_.push_back(device->image_->data() + kernel->address());
    device->scratch_per_thread_ = std::max(device->scratch_per_thread_, RoundUp(kernel->scratch_bytes(), 4096));
  }
  ASSIGN_OR_RETURN(device->scratch_, Pages::Reserve(device->scratch_per_thread_ * device->pool_->size()));
  return device;
}

void CpuDevice::Run(const schema::Dispatch& dispatch, void* const* bindings, const StepSizes& step) {
  const schema::Grid& grid = *dispatch.grid();
  const std::byte* kernel = kernels_[dispatch.kernel()];
  int64_t items = CeilDiv(RowsOf(grid.extent(), step), grid.rows_per_item()) * grid.items_per_block();
  if (dispatch.max_items() != 0) items = std::min<int64_t>(items, dispatch.max_items());
  StepSizes sizes = step;
  const bool is_one_row = items == 1 && RowsOf(grid.extent(), step) == 1;
  if (pool_->size() > 1 && !is_one_row && items < kItemsPerThread * pool_->size()) sizes.subitems = dispatch.subitems();
  pool_->Run(items * sizes.subitems, OrderOf(dispatch), [&](int64_t item, int thread) {
    CallKernel(kernel, bindings, &sizes, item, scratch_->data() + thread * scratch_per_thread_);
  });
}

void CpuDevice::Prefault(std::span<const Bytes> weights) {
  int64_t total = 0;
  for (const Bytes weight : weights) total += std::ssize(weight);
  std::atomic<int64_t> done = 0;
  std::atomic<bool> is_cancelled = false;
  pool_->Run(std::ssize(weights), [&](int64_t item, int thread) {
    if (!CheckInterrupt().ok()) is_cancelled = true;
    if (is_cancelled) return;
    if (thread == 0) ReportProgress("weights", done, total);
    gemcut::Prefault(weights[item]);
    done += std::ssize(weights[item]);
  });
  ReportProgress("weights", done, total);
}

}  // namespace gemcut
