#include "runtime/executor/executor.h"

#include <algorithm>
#include <cstring>

#include "runtime/devices/cpu/generated_weights.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "runtime/executor/adapter_slots.h"
#include "runtime/executor/kv_budget.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {
namespace {

int64_t SizeOf(const schema::Buffer& buffer, const StepSizes& step) { return RoundUp(BytesOf(buffer, step), 64); }

int64_t TotalSize(const schema::EntryPoint& entry, const StepSizes& step) {
  int64_t total = 0;
  for (const schema::Buffer* buffer : *entry.buffers()) total += SizeOf(*buffer, step);
  return total;
}

std::vector<bool> WeightsOnCpu(const schema::Target& target) {
  std::vector<bool> on_cpu(target.weights()->size());
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    for (const schema::Dispatch* dispatch : *entry->dispatches()) {
      for (const schema::Binding* binding : *dispatch->bindings()) {
        if (binding->space() == schema::Space::Weight && !RunsOnGpu(*dispatch, target)) on_cpu[binding->index()] = true;
      }
    }
  }
  return on_cpu;
}

}  // namespace

Batch ChunkAt(int64_t first, std::span<const int32_t> tokens, int64_t wanted) {
  Batch batch = {.tokens = {tokens.begin(), tokens.end()},
                 .positions = std::vector<int32_t>(tokens.size()),
                 .sequences = std::vector<int32_t>(tokens.size()),
                 .wanted = std::vector<int32_t>(wanted)};
  std::iota(batch.positions.begin(), batch.positions.end(), first);
  std::iota(batch.wanted.begin(), batch.wanted.end(), std::ssize(tokens) - wanted);
  return batch;
}

absl::StatusOr<std::unique_ptr<Executor>> Executor::Create(std::shared_ptr<const Artifact> artifact,
                                                           StepOptions options) {
  options.longest_block = LongestBlock(artifact->manifest());
  absl::StatusOr<LoadedTarget> chosen;
  RETURN_IF_ERROR(artifact->UseWeights([&] { return (chosen = ChooseTarget(*artifact, options)).status(); }));
  LoadedTarget loaded = *std::move(chosen);
  std::unique_ptr<Executor> executor(new Executor);
  executor->artifact_ = std::move(artifact);
  executor->options_ = std::move(loaded.options);
  executor->target_ = loaded.target;
  executor->gpu_ = std::move(loaded.gpu);
  RETURN_IF_ERROR(executor->ResetCache());
  if (!executor->gpu_ || loaded.target->image()->size() != 0) {
    ASSIGN_OR_RETURN(executor->cpu_, CpuDevice::Load(*executor->artifact_, *loaded.target, executor->options_.pool));
    RETURN_IF_ERROR(executor->MapWeights());
  }
  const Adapter* adapter = executor->options_.adapter.get();
  if (adapter != nullptr || executor->gpu_) RETURN_IF_ERROR(executor->LoadAdapter(0, adapter));
  const GpuTuner& tune = executor->options_.devices.tune;
  if (!executor->gpu_ || !tune) return executor;
  ASSIGN_OR_RETURN(const bool has_run_steps, tune(*executor));
  if (has_run_steps) RETURN_IF_ERROR(executor->ResetCache());
  return executor;
}

absl::Status Executor::ResetCache() {
  arena_.reset();
  cache_ = {};  // Freed first, since the address space may not hold two.
  ASSIGN_OR_RETURN(cache_, CreateKvCache(*target_, options_));
  return absl::OkStatus();
}

absl::Status Executor::FreeScratch() {
  if (gpu_) gpu_->FreeArenas();
  return ResetCache();
}

absl::Status Executor::MapWeights() {
  std::vector<bool> on_cpu = WeightsOnCpu(*target_);
  weights_.resize(on_cpu.size());
  for (uint32_t index = 0; index < on_cpu.size(); ++index) {
    const schema::Weight& weight = *target_->weights()->Get(index);
    if (!on_cpu[index] || weight.slot_shape() == nullptr) continue;
    ASSIGN_OR_RETURN(slots_[index], Pages::Reserve(options_.adapter_slots * SlotBytes(weight)));
    weights_[index] = {slots_[index]->data(), slots_[index]->size()};
    on_cpu[index] = false;
  }
  if (artifact_->manifest().random_weights()) {
    ASSIGN_OR_RETURN(generated_, GenerateWeights(*artifact_, *target_, on_cpu, *options_.pool));
  }
  const std::byte* section = generated_ ? generated_->data() : artifact_->weights().data();
  std::vector<Bytes> read_whole;
  for (uint32_t index = 0; index < on_cpu.size(); ++index) {
    const schema::Weight& weight = *target_->weights()->Get(index);
    if (on_cpu[index]) weights_[index] = {section + weight.offset(), weight.size()};
    if (!on_cpu[index] || generated_) continue;
    if (weight.access() == schema::Access::Whole) read_whole.push_back(weights_[index]);
    if (weight.access() == schema::Access::SomeRows) ExpectScatteredReads(weights_[index]);
  }
  if (!generated_) cpu_->Prefault(read_whole);
  return absl::OkStatus();
}

absl::Status Executor::LoadAdapter(int64_t slot, const Adapter* adapter) {
  GEMCUT_CHECK(slot < options_.adapter_slots);
  if (adapter != nullptr) RETURN_IF_ERROR(CheckAdapterFits(*adapter, *artifact_));
  for (uint32_t index = 0; index < target_->weights()->size(); ++index) {
    const schema::Weight& weight = *target_->weights()->Get(index);
    if (weight.slot_shape() == nullptr) continue;
    const std::vector<uint16_t> packed = PackSlot(weight, adapter);
    const Bytes bytes = std::as_bytes(std::span(packed));
    if (const auto on_cpu = slots_.find(index); on_cpu != slots_.end()) {
      std::ranges::copy(bytes, on_cpu->second->data() + slot * SlotBytes(weight));
    } else if (gpu_) {
      RETURN_IF_ERROR(gpu_->WriteWeight(index, slot, bytes));
    }
  }
  return absl::OkStatus();
}

Placement Executor::placement() const {
  if (!gpu_) return {.target = target_};
  return {target_, gpu_->traits().id(), Cat(gpu_->traits().name, ", ", gpu_->traits().driver)};
}

absl::StatusOr<const schema::EntryPoint*> Executor::FindEntry(std::string_view name) const {
  for (const schema::EntryPoint* entry : *target_->entry_points()) {
    if (entry->name()->str() == name) return entry;
  }
  return Invalid(artifact_->path(), " has no entry point named ", name, "; `gemcut inspect` lists those that it has");
}

absl::StatusOr<const schema::EntryPoint*> Executor::FindEntry(EntryKind kind) const {
  for (const schema::EntryPoint* entry : *target_->entry_points()) {
    if (entry->kind() == kind) return entry;
  }
  return Invalid(artifact_->path(), " has no entry point for ", KindName(kind), "; use ",
                 kind == EntryKind::Embed ? "an encoder" : "a model that generates text");
}

StepSizes Executor::SizesOf(int64_t rows, int64_t wanted, int64_t length) const {
  return {rows, wanted, RoundUp(length, target_->page_tokens()), cache_.pages_per_sequence()};
}

bool Executor::Fits(const schema::EntryPoint& entry, int64_t rows, int64_t wanted, int64_t length) const {
  const StepSizes step = SizesOf(rows, wanted, length);
  return TotalSize(entry, step) <= kBufferBudget && (!gpu_ || gpu_->Fits(entry, step));
}

int64_t Executor::RowsThatFit(const schema::EntryPoint& entry, int64_t rows, int64_t wanted, int64_t length) const {
  int64_t taken = options_.chunk == 0 ? rows : std::min(options_.chunk, rows);
  while (taken > 1 && !Fits(entry, taken, std::max<int64_t>(taken - (rows - wanted), 0), length + taken)) taken /= 2;
  return taken;
}

absl::Status Executor::PlaceBuffers(const schema::EntryPoint& entry, const StepSizes& step,
                                    std::unique_ptr<Pages>& arena) {
  const int64_t needed = TotalSize(entry, step);
  if (arena == nullptr || std::cmp_less(arena->size(), needed)) {
    ASSIGN_OR_RETURN(arena, Pages::Reserve(2 * needed));
  }
  buffers_.clear();
  std::byte* next = arena->data();
  for (const schema::Buffer* buffer : *entry.buffers()) {
    buffers_.push_back(next);
    next += SizeOf(*buffer, step);
  }
  return absl::OkStatus();
}

const void* Executor::Resolve(const schema::Binding& binding, std::span<const Bytes> inputs) const {
  const uint32_t index = binding.index();
  switch (binding.space()) {
    case schema::Space::Weight:
      return weights_[index].data();
    case schema::Space::Input:
      return inputs[index].data();
    case schema::Space::Buffer:
      return buffers_[index];
    case schema::Space::Cache:
      return cache_.storage(index);
    case schema::Space::PageTable:
      return cache_.pages(target_->caches()->Get(index)->window()).table().data();
  }
  Bug("a binding's space was not checked");
}

absl::Status Executor::RunOnCpu(const schema::Dispatch& dispatch, const BoundStep& step) {
  RETURN_IF_ERROR(CheckInterrupt());
  bindings_.clear();
  for (const schema::Binding* binding : *dispatch.bindings())
    bindings_.push_back(const_cast<void*>(Resolve(*binding, step.inputs)));
  const std::optional<Stopwatch> stopwatch = is_timing_ ? std::optional(Stopwatch()) : std::nullopt;
  cpu_->Run(dispatch, bindings_.data(), step.sizes);
  if (stopwatch) seconds_.push_back(stopwatch->seconds());
  return absl::OkStatus();
}

absl::Status Executor::RunWithGpu(const BoundStep& step, absl::FunctionRef<absl::Status(const GpuRunner::Step&)> run,
                                  int32_t top_k) {
  const auto page_table = [&](uint32_t window) {
    GEMCUT_CHECK(cache_.pages(window).high_water() <= PagesFor(window, *target_, options_));
    return std::as_bytes(cache_.pages(window).table());
  };
  const auto run_on_cpu = [&](const schema::Dispatch& dispatch) { return RunOnCpu(dispatch, step); };
  return run({step.entry, step.sizes, step.inputs, page_table, top_k, run_on_cpu, is_timing_ ? &seconds_ : nullptr});
}

// Points the inputs that a batch has omitted at pages that are never written, and so take no memory.
absl::Status Executor::BindZeros(const schema::EntryPoint& entry, int64_t rows, std::span<Bytes> inputs) {
  const auto zeros_for = [&](size_t number) -> size_t {
    const schema::Input& input = *entry.inputs()->Get(number);
    const bool is_omitted = inputs[number].empty() && input.extent() != schema::Extent::Wanted;
    return is_omitted ? sizeof(float) * rows * input.width() : 0;
  };
  size_t most = 0;
  for (size_t number = 0; number < inputs.size(); ++number) most = std::max(most, zeros_for(number));
  if (most != 0 && (zeros_ == nullptr || zeros_->size() < most)) {
    ASSIGN_OR_RETURN(zeros_, Pages::Reserve(2 * most));
  }
  for (size_t number = 0; number < inputs.size(); ++number) {
    if (const size_t size = zeros_for(number); size != 0) inputs[number] = {zeros_->data(), size};
  }
  return absl::OkStatus();
}

// Checks the batch against the entry point's inputs, and gives its rows pages in the entry point's caches.
absl::StatusOr<Executor::BoundStep> Executor::Bind(const schema::EntryPoint& entry, const Batch& batch) {
  ASSIGN_OR_RETURN(std::vector<Bytes> inputs, BindInputs(entry, batch));
  RETURN_IF_ERROR(BindZeros(entry, batch.rows(), inputs));
  const auto& caches = OrEmpty(entry.caches());
  for (KvPages& pool : cache_.pools()) {
    const auto is_in_pool = [&](uint32_t cache) { return target_->caches()->Get(cache)->window() == pool.window(); };
    if (std::none_of(caches.begin(), caches.end(), is_in_pool)) continue;
    for (int64_t row = 0; row < batch.rows(); ++row) pool.Allocate(batch.sequences[row], batch.positions[row]);
  }
  for (uint32_t cache = 0; cache < target_->caches()->size(); ++cache) {
    if (!IsOnGpu(cache)) RETURN_IF_ERROR(cache_.Commit(cache));
  }
  const StepSizes sizes = SizesOf(batch.rows(), std::ssize(batch.wanted), std::ranges::max(batch.positions) + 1);
  return BoundStep{entry, sizes, std::move(inputs)};
}

absl::Status Executor::RunDispatches(const schema::EntryPoint& entry, const Batch& batch) {
  ASSIGN_OR_RETURN(const BoundStep step, Bind(entry, batch));
  seconds_.clear();
  if (gpu_) {
    const auto run = [&](const GpuRunner::Step& on_gpu) {
      ASSIGN_OR_RETURN(has_only_top_k_, gpu_->Run(on_gpu, buffers_));
      return absl::OkStatus();
    };
    return RunWithGpu(step, run, batch.top_k);
  }
  RETURN_IF_ERROR(PlaceBuffers(entry, step.sizes, arena_));
  for (const schema::Dispatch* dispatch : *entry.dispatches()) RETURN_IF_ERROR(RunOnCpu(*dispatch, step));
  return absl::OkStatus();
}

absl::StatusOr<float*> Executor::Run(const schema::EntryPoint& entry, const Batch& batch) {
  RETURN_IF_ERROR(artifact_->UseWeights([&] { return RunDispatches(entry, batch); }));
  return reinterpret_cast<float*>(buffers_[entry.first_output()]);
}

absl::StatusOr<bool> Executor::Continue(const schema::EntryPoint& entry, SlowStep& step, double seconds) {
  GEMCUT_CHECK(!gpu_ && step.batch.wanted.empty());
  const auto& dispatches = *entry.dispatches();
  RETURN_IF_ERROR(artifact_->UseWeights([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const BoundStep bound, Bind(entry, step.batch));
    RETURN_IF_ERROR(PlaceBuffers(entry, bound.sizes, step.arena));
    const Stopwatch stopwatch;
    while (step.dispatches_done < dispatches.size()) {
      RETURN_IF_ERROR(RunOnCpu(*dispatches.Get(step.dispatches_done++), bound));
      if (stopwatch.seconds() >= seconds) break;
    }
    return absl::OkStatus();
  }));
  return step.dispatches_done == dispatches.size();
}

const float* Executor::Output(const schema::EntryPoint& entry, std::string_view name) const {
  const schema::Output* output = FindOutput(entry, name);
  return output == nullptr ? nullptr : reinterpret_cast<const float*>(buffers_[output->buffer()]);
}

std::span<const LogitsRow> Executor::Logits(const schema::EntryPoint& entry, int64_t wanted) {
  logits_.clear();
  if (!has_only_top_k_) {
    const size_t width = FirstOutput(entry).width();
    auto* rows = reinterpret_cast<float*>(buffers_[entry.first_output()]);
    for (int64_t row = 0; row < wanted; ++row) logits_.push_back({{rows + row * width, width}});
    return logits_;
  }
  top_k_ids_.resize(wanted * TopKList::kCapacity);
  top_k_logits_.resize(top_k_ids_.size());
  for (TopKList& list : std::span(reinterpret_cast<TopKList*>(buffers_[entry.top_k_buffer()]), wanted)) {
    const std::span items = std::span(list.items).first(list.count);
    std::ranges::sort(items, {}, &TopKList::Item::token);
    const size_t first = logits_.size() * TopKList::kCapacity;
    std::ranges::transform(items, &top_k_ids_[first], &TopKList::Item::token);
    std::ranges::transform(items, &top_k_logits_[first], &TopKList::Item::logit);
    logits_.push_back({{&top_k_logits_[first], items.size()}, {&top_k_ids_[first], items.size()}});
  }
  return logits_;
}

absl::Status Executor::CopyPage(int64_t window, int32_t from, int32_t to) {
  std::vector<uint32_t> on_gpu;
  for (uint32_t cache = 0; cache < target_->caches()->size(); ++cache) {
    const schema::Cache& described = *target_->caches()->Get(cache);
    if (described.window() != window) continue;
    if (IsOnGpu(cache)) {
      on_gpu.push_back(cache);
      continue;
    }
    ASSIGN_OR_RETURN(const auto source, HostPage(cache, from));
    ASSIGN_OR_RETURN(const auto copy, HostPage(cache, to));
    std::ranges::copy(source, copy.begin());
  }
  return on_gpu.empty() ? absl::OkStatus() : gpu_->CopyPage(on_gpu, from, to);
}

absl::StatusOr<std::span<std::byte>> Executor::HostPage(uint32_t cache, int32_t page) {
  RETURN_IF_ERROR(cache_.Commit(cache));
  const size_t bytes = target_->caches()->Get(cache)->page_bytes();
  return std::span(cache_.storage(cache) + page * bytes, bytes);
}

absl::Status Executor::ExportPage(int64_t window, int32_t page, std::span<std::byte> bytes) {
  for (uint32_t cache = 0; cache < target_->caches()->size(); ++cache) {
    const schema::Cache& described = *target_->caches()->Get(cache);
    if (described.window() != window) continue;
    const std::span part = bytes.first(described.page_bytes());
    bytes = bytes.subspan(part.size());
    if (IsOnGpu(cache)) {
      RETURN_IF_ERROR(gpu_->ReadCache(cache, page * std::ssize(part), part));
    } else {
      ASSIGN_OR_RETURN(const auto held, HostPage(cache, page));
      std::ranges::copy(held, part.begin());
    }
  }
  return absl::OkStatus();
}

absl::Status Executor::ImportPage(int64_t window, int32_t page, Bytes bytes) {
  for (uint32_t cache = 0; cache < target_->caches()->size(); ++cache) {
    const schema::Cache& described = *target_->caches()->Get(cache);
    if (described.window() != window) continue;
    const Bytes part = bytes.first(described.page_bytes());
    bytes = bytes.subspan(part.size());
    if (IsOnGpu(cache)) {
      RETURN_IF_ERROR(gpu_->WriteCache(cache, page * std::ssize(part), part));
    } else {
      ASSIGN_OR_RETURN(const auto held, HostPage(cache, page));
      std::ranges::copy(part, held.begin());
    }
  }
  return absl::OkStatus();
}

absl::Status Executor::StartTiming() {
  is_timing_ = !gpu_ || gpu_->traits().has_clock;
  if (is_timing_) return absl::OkStatus();
  return absl::UnimplementedError(Cat("gemcut cannot time the dispatches of ", gpu_->traits().label(),
                                      "; time whole steps with `gemcut bench`, or ", UseCpuRemedy()));
}

absl::StatusOr<StepSizes> Executor::Begin(const schema::EntryPoint& entry, const Batch& batch) {
  ASSIGN_OR_RETURN(const BoundStep step, Bind(entry, batch));
  RETURN_IF_ERROR(PlaceBuffers(entry, step.sizes, arena_));
  return step.sizes;
}

absl::Status Executor::RunAlone(const schema::EntryPoint& entry, const Batch& batch, const schema::Dispatch& dispatch) {
  ASSIGN_OR_RETURN(const BoundStep step, Bind(entry, batch));
  if (!RunsOnGpu(dispatch, *target_)) return RunOnCpu(dispatch, step);
  return RunWithGpu(step, [&](const GpuRunner::Step& on_gpu) { return gpu_->RunAlone(on_gpu, dispatch, buffers_); });
}

absl::StatusOr<double> Executor::TimeAlone(const schema::EntryPoint& entry, const Batch& batch,
                                           const schema::Dispatch& dispatch,
                                           std::span<const schema::Dispatch* const> layers, int64_t count) {
  ASSIGN_OR_RETURN(const BoundStep step, Bind(entry, batch));
  absl::StatusOr<double> seconds;
  RETURN_IF_ERROR(RunWithGpu(step, [&](const GpuRunner::Step& on_gpu) {
    return (seconds = gpu_->TimeAlone(on_gpu, dispatch, buffers_, layers, count)).status();
  }));
  return seconds;
}

bool Executor::RoundsToHalves(const schema::Dispatch& dispatch, const StepSizes& step) const {
  return RunsOnGpu(dispatch, *target_) &&
         flatbuffers::GetString(gpu_->VariantOf(dispatch, step).schedule()).starts_with("f16_");
}

// The host's own storage for a GPU's cache is otherwise unused.
absl::StatusOr<Bytes> Executor::ReadPage(uint32_t cache, int64_t position) {
  const schema::Cache& described = *target_->caches()->Get(cache);
  const int32_t id = cache_.pages(described.window()).table()[position / target_->page_tokens()];
  GEMCUT_CHECK(id >= 0);
  ASSIGN_OR_RETURN(const auto page, HostPage(cache, id));
  if (IsOnGpu(cache)) RETURN_IF_ERROR(gpu_->ReadCache(cache, id * std::ssize(page), page));
  return Bytes(page);
}

}  // namespace gemcut
