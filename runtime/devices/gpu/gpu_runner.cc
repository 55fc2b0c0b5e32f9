#include "runtime/devices/gpu/gpu_runner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/artifact/entry_points.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {
namespace {

constexpr size_t kMostRecordings = 48;  // Enough for every size of a speculative round, for a model and its assistant.

int64_t LargestOf(const StepLayout& layout) {
  int64_t largest = std::ranges::max(layout.on_gpu, {}, &Extent::size).size;
  for (const Extent& scratch : layout.scratch) largest = std::max(largest, scratch.size);
  return largest;
}

// Unless its buffers hold scores, a step needs the number of keys only to estimate its work. Rounding it up by as much
// as an eighth lets steps share a recording.
int64_t KeysToRecord(const schema::EntryPoint& entry, int64_t keys) {
  const bool has_scores = std::any_of(entry.buffers()->begin(), entry.buffers()->end(),
                                      [](const schema::Buffer* buffer) { return buffer->bytes_per_key() != 0; });
  const auto eighth = static_cast<int64_t>(std::bit_floor<uint64_t>(keys) / 8);
  return has_scores ? keys : RoundUp(keys, std::max<int64_t>(eighth, 512));
}

bool IsCompleteAndFinite(const TopKList& list, int64_t vocabulary) {
  if (list.count < 1 || list.count > TopKList::kCapacity) return false;
  return std::ranges::all_of(std::span(list.items).first(list.count), [&](const TopKList::Item& item) {
    return std::isfinite(item.logit) && item.token >= 0 && item.token < vocabulary;
  });
}

}  // namespace

absl::Status GpuRunner::AddIntervals(const Submissions& submissions, std::vector<double>& seconds) {
  std::optional<double> last;
  for (const Submission& submission : submissions) {
    ASSIGN_OR_RETURN(const std::vector<double> times, submission.commands->Times());
    for (const double time : times) {
      if (last) seconds.push_back(time - *last);
      last = time;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<GpuRunner>> GpuRunner::Load(std::unique_ptr<Gpu> gpu, GpuTraits traits,
                                                           const Artifact& artifact, const schema::Target& target,
                                                           Options options) {
  std::unique_ptr<GpuRunner> runner(new GpuRunner);
  runner->gpu_ = std::move(gpu);
  runner->traits_ = std::move(traits);
  runner->few_rows_budget_ = runner->many_rows_budget_ = SubmissionBudget(runner->traits_.kind);
  runner->target_ = &target;
  runner->sequences_ = options.sequences;
  runner->arena_budget_ = options.arena_budget;
  for (const schema::EntryPoint* entry : *target.entry_points()) runner->stages_[entry] = CutIntoStages(*entry, target);
  ASSIGN_OR_RETURN(runner->memory_,
                   ResidentMemory::Load(*runner->gpu_, std::move(options.memory), target, artifact, *options.pool));
  return runner;
}

void GpuRunner::Choose(ScheduleChoice schedules) {
  schedules_ = std::move(schedules);
  FreeArenas();  // Tuning may have needed more than any later step.
}

void GpuRunner::FreeArenas() {
  recordings_.clear();
  gpu_arena_ = {};
  host_arena_ = {};
}

const schema::Variant& GpuRunner::VariantOf(const schema::Dispatch& dispatch, const StepSizes& step) const {
  return ChooseVariant(*target_->kernels()->Get(dispatch.kernel()), RowsOf(dispatch.grid()->extent(), step), *target_,
                       traits_, schedules_);
}

StepLayout GpuRunner::LayoutOf(const schema::EntryPoint& entry, const StepSizes& step) const {
  return {*target_, traits_, entry, stages_.at(&entry), step, sequences_};
}

bool GpuRunner::Fits(const schema::EntryPoint& entry, const StepSizes& step) const {
  const StepLayout layout = LayoutOf(entry, step);
  return layout.gpu_bytes <= arena_budget_ && LargestOf(layout) <= LargestBuffer(traits_);
}

absl::Status GpuRunner::Reserve(Arena& arena, int64_t bytes, GpuBuffer::Place place) {
  if (bytes <= arena.size) return absl::OkStatus();
  recordings_.clear();
  arena = {};
  const int64_t size = std::max(bytes, std::min(2 * bytes, arena_budget_));
  ASSIGN_OR_RETURN(arena.buffer, gpu_->Allocate(size, place));
  arena.size = size;
  return absl::OkStatus();
}

absl::Status GpuRunner::Reserve(const StepLayout& layout) {
  if (const int64_t largest = LargestOf(layout); largest > LargestBuffer(traits_)) {
    return absl::ResourceExhaustedError(Cat("a step needs ", FormatBytes(largest), " in one buffer, and the limit of ",
                                            traits_.label(), " is ", FormatBytes(LargestBuffer(traits_)),
                                            "; shorten the text, or compile with ",
                                            OptionSetTo(Option::kCompileProfile, "default")));
  }
  RETURN_IF_ERROR(Reserve(gpu_arena_, layout.gpu_bytes, GpuBuffer::Place::kDevice));
  return Reserve(host_arena_, layout.host_bytes, GpuBuffer::Place::kHost);
}

absl::StatusOr<const GpuRunner::Recording*> GpuRunner::Recorded(const Step& step) {
  StepSizes sizes = step.sizes;
  sizes.keys = KeysToRecord(step.entry, sizes.keys);
  const bool can_list = step.entry.top_k_dispatch() != nullptr && step.top_k <= TopKList::kMostAsked;
  // Rounded up, since the number that a sampler needs can grow with each token.
  const auto top_k = static_cast<int32_t>(can_list && step.top_k > 0 ? std::bit_ceil<uint32_t>(step.top_k) : 0);
  const Shape shape = {
      &step.entry, sizes.rows, sizes.wanted, sizes.keys, sizes.wanted == 0 ? 0 : top_k, step.seconds != nullptr};
  const int64_t budget = BudgetFor(sizes).work();
  if (const auto known = std::ranges::find(recordings_, shape, &Recording::shape); known != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, known);
    if (known->budget == budget) return &*known;
    recordings_.pop_front();
  }

  Recording recording = {shape, LayoutOf(step.entry, sizes), budget};
  RETURN_IF_ERROR(Reserve(recording.layout));
  RETURN_IF_ERROR(Record(sizes, recording));
  if (recordings_.size() == kMostRecordings) recordings_.pop_back();
  return &recordings_.emplace_front(std::move(recording));
}

StageCommands GpuRunner::StartCommands(const StepLayout& layout, const StepSizes& step, int32_t top_k) {
  return {traits_,
          *target_,
          schedules_,
          memory_,
          layout,
          *gpu_arena_.buffer,
          *host_arena_.buffer,
          step,
          top_k,
          CommandList(traits_, BudgetFor(step).work())};
}

absl::StatusOr<GpuRunner::Submissions> GpuRunner::Record(CommandList list) {
  Submissions submissions;
  for (const auto& [commands, work] : std::move(list).Finish()) {
    RETURN_IF_ERROR(CheckInterrupt());
    ASSIGN_OR_RETURN(auto recorded, gpu_->Record(commands));
    submissions.push_back({std::move(recorded), work});
  }
  return submissions;
}

absl::Status GpuRunner::Record(const StepSizes& step, Recording& recording) {
  const schema::EntryPoint& entry = *recording.shape.entry;
  const int32_t top_k = recording.shape.top_k;
  const auto record = [&](Submissions& submissions, absl::FunctionRef<void(StageCommands&)> fill) {
    StageCommands commands = StartCommands(recording.layout, step, top_k);
    fill(commands);
    ASSIGN_OR_RETURN(submissions, Record(std::move(commands.list)));
    return absl::OkStatus();
  };
  bool has_inputs = false;
  for (const Stage& stage : stages_.at(&entry)) {
    Submissions& submissions = recording.stages.emplace_back();
    if (!stage.on_gpu) continue;
    RETURN_IF_ERROR(record(submissions, [&](StageCommands& commands) {
      if (!std::exchange(has_inputs, true)) commands.UploadInputs();
      for (const uint32_t buffer : stage.uploads) commands.Upload(buffer);
      if (recording.shape.is_timed) commands.list.Add(GpuTimestamp());
      for (const schema::Dispatch* dispatch : stage.dispatches) {
        commands.Run(*dispatch);
        if (recording.shape.is_timed) commands.list.Add(GpuTimestamp());
      }
      if (stage.writes_first_output && top_k != 0) commands.Run(*entry.top_k_dispatch());
      if (stage.writes_first_output) commands.Download(top_k != 0 ? entry.top_k_buffer() : entry.first_output());
      for (const uint32_t buffer : stage.downloads) commands.Download(buffer);
    }));
  }
  if (top_k == 0) return absl::OkStatus();
  return record(recording.all_logits, [&](StageCommands& commands) { commands.Download(entry.first_output()); });
}

// The next submission is queued while one runs, so the GPU never idles, and Ctrl-C waits for two at most.
absl::Status GpuRunner::Submit(const Submissions& submissions, SubmissionBudget* budget) {
  const Submission* running = nullptr;
  absl::Status status;
  std::vector<TimedWork> times;
  Stopwatch since_last;
  const auto finish = [&] {
    if (running == nullptr) return;
    status.Update(running->commands->Finish());
    times.push_back({running->work, std::exchange(since_last, {}).seconds()});
  };
  for (const Submission& next : submissions) {
    status.Update(CheckInterrupt());
    if (status.ok()) status = next.commands->Start();
    if (!status.ok()) break;
    finish();
    running = &next;
  }
  finish();
  if (status.ok() && budget != nullptr && !times.empty()) budget->Note(times);
  return status;
}

absl::Status GpuRunner::Submit(CommandList list) {
  ASSIGN_OR_RETURN(const Submissions submissions, Record(std::move(list)));
  return Submit(submissions);
}

absl::Status GpuRunner::CopyPage(std::span<const uint32_t> caches, int32_t from, int32_t to) {
  CommandList list = StartCopies();
  for (const uint32_t cache : caches) {
    const auto bytes = static_cast<int64_t>(target_->caches()->Get(cache)->page_bytes());
    list.Add(GpuCopy{memory_.Cache(cache).Part(from * bytes, bytes), memory_.Cache(cache).Part(to * bytes, bytes)});
  }
  return Submit(std::move(list));
}

absl::Status GpuRunner::Upload(Bytes bytes, const GpuRange& to) {
  RETURN_IF_ERROR(Reserve(host_arena_, to.size, GpuBuffer::Place::kHost));
  std::ranges::copy(bytes, host_arena_.buffer->mapped());
  CommandList list = StartCopies();
  list.Add(GpuCopy{{host_arena_.buffer.get(), 0, to.size}, to});
  return Submit(std::move(list));
}

void GpuRunner::PutInputs(const Step& step, const StepLayout& layout) const {
  const auto put = [&](Bytes bytes, Extent place) {
    GEMCUT_CHECK(std::ssize(bytes) <= place.size);
    std::ranges::copy(bytes, host_arena_.buffer->mapped() + place.offset);
  };
  for (size_t input = 0; input < step.inputs.size(); ++input) put(step.inputs[input], layout.inputs[input]);
  for (const auto& [window, place] : layout.page_tables) put(step.page_table(window), place);
}

absl::StatusOr<bool> GpuRunner::Run(const Step& step, std::vector<std::byte*>& buffers) {
  ASSIGN_OR_RETURN(const Recording* recording, Recorded(step));
  const StepLayout& layout = recording->layout;
  std::byte* host = host_arena_.buffer->mapped();
  PutInputs(step, layout);
  buffers.clear();
  for (const Extent& place : layout.on_host) buffers.push_back(host + place.offset);

  const std::vector<Stage>& stages = stages_.at(&step.entry);
  for (size_t i = 0; i < stages.size(); ++i) {
    SubmissionBudget& budget = BudgetFor(step.sizes);
    RETURN_IF_ERROR(Submit(recording->stages[i], budget.work() == recording->budget ? &budget : nullptr));
    if (step.seconds != nullptr) RETURN_IF_ERROR(AddIntervals(recording->stages[i], *step.seconds));
    if (stages[i].on_gpu) continue;
    for (const schema::Dispatch* dispatch : stages[i].dispatches) RETURN_IF_ERROR(step.run_on_cpu(*dispatch));
  }
  if (recording->shape.top_k == 0) return false;

  const std::span lists(reinterpret_cast<const TopKList*>(buffers[step.entry.top_k_buffer()]), step.sizes.wanted);
  const int64_t vocabulary = FirstOutput(step.entry).width();
  if (std::ranges::all_of(lists, [&](const TopKList& list) { return IsCompleteAndFinite(list, vocabulary); }))
    return true;
  RETURN_IF_ERROR(Submit(recording->all_logits));
  return false;
}

}  // namespace gemcut
