// Runs a target's steps on a GPU, and calls back for the dispatches that were left to the CPU.
#pragma once

#include <list>
#include <optional>

#include "absl/functional/function_ref.h"
#include "runtime/artifact/artifact.h"
#include "runtime/artifact/step_constants.h"
#include "runtime/devices/gpu/stage_commands.h"
#include "runtime/devices/gpu/submission_budget.h"

namespace gemcut {

// Not thread-safe.
class GpuRunner {
 public:
  struct Options {
    MemoryPlan memory;
    int64_t sequences;
    int64_t arena_budget;  // For a step's values.
    ThreadPool* pool;      // Repacks weights.
  };
  static absl::StatusOr<std::unique_ptr<GpuRunner>> Load(std::unique_ptr<Gpu> gpu, GpuTraits traits,
                                                         const Artifact& artifact, const schema::Target& target,
                                                         Options options);

  const GpuTraits& traits() const { return traits_; }

  // Sets the schedules of later steps.
  void Choose(ScheduleChoice schedules);
  const schema::Variant& VariantOf(const schema::Dispatch& dispatch, const StepSizes& step) const;

  // The next step allocates them again.
  void FreeArenas();

  // Whether such a step is within the budget and the GPU's limits.
  bool Fits(const schema::EntryPoint& entry, const StepSizes& step) const;

  struct Step {
    const schema::EntryPoint& entry;
    StepSizes sizes;
    std::span<const Bytes> inputs;  // In the order of the entry point's.
    absl::FunctionRef<Bytes(uint32_t window)> page_table;
    // If this many of each row's highest logits will do, the GPU may return top-k lists alone. 0 for all.
    int32_t top_k;
    absl::FunctionRef<absl::Status(const schema::Dispatch&)> run_on_cpu;
    std::vector<double>* seconds;  // Optional: gets the time of each dispatch on the GPU, which must have a clock.
  };
  // Points `buffers` at the host's copies before any dispatch runs. They hold the results until the next step. Gives
  // whether top-k lists stand in for the logits, in which case each list is whole and finite.
  absl::StatusOr<bool> Run(const Step& step, std::vector<std::byte*>& buffers);

  // Runs one of the step's dispatches on buffers that the caller holds.
  absl::Status RunAlone(const Step& step, const schema::Dispatch& dispatch, std::span<std::byte* const> buffers);

  // The seconds for `count` runs of that dispatch, each with the weights and cache of the next of `layers`, which are
  // dispatches of the same kernel.
  absl::StatusOr<double> TimeAlone(const Step& step, const schema::Dispatch& dispatch,
                                   std::span<std::byte* const> buffers, std::span<const schema::Dispatch* const> layers,
                                   int64_t count);

  absl::Status CopyPage(std::span<const uint32_t> caches, int32_t from, int32_t to);

  bool HasCache(uint32_t cache) const { return memory_.Cache(cache).size != 0; }
  absl::Status ReadCache(uint32_t cache, int64_t offset, std::span<std::byte> bytes);
  absl::Status WriteCache(uint32_t cache, int64_t offset, Bytes bytes) {
    return Upload(bytes, memory_.Cache(cache).Part(offset, std::ssize(bytes)));
  }
  // Writes one unit of a weight, such as an adapter's slot.
  absl::Status WriteWeight(uint32_t weight, int64_t unit, Bytes bytes) {
    return Upload(bytes, memory_.Weight(weight, unit).Part(0, std::ssize(bytes)));
  }
  // Repeats `pattern` over the first bytes of a cache.
  absl::Status FillCache(uint32_t cache, int64_t size, Bytes pattern);

 private:
  struct Submission {
    std::unique_ptr<GpuSubmission> commands;
    int64_t work;
  };
  using Submissions = std::vector<Submission>;
  struct Shape {
    const schema::EntryPoint* entry;
    int64_t rows, wanted, keys;
    int32_t top_k;
    bool is_timed;
    bool operator==(const Shape&) const = default;
  };
  // All that depends on a step's shape alone, so that a decode's steps only copy their inputs and submit.
  struct Recording {
    Shape shape;
    StepLayout layout;
    int64_t budget;  // The work per submission that it was recorded with.
    std::vector<Submissions> stages = {};
    Submissions all_logits = {};  // Downloads the whole rows, if a top-k list is unusable.
  };
  struct Arena {
    std::unique_ptr<GpuBuffer> buffer;
    int64_t size = 0;
  };

  GpuRunner() = default;
  StepLayout LayoutOf(const schema::EntryPoint& entry, const StepSizes& step) const;
  absl::Status Reserve(Arena& arena, int64_t bytes, GpuBuffer::Place place);
  absl::Status Reserve(const StepLayout& layout);
  absl::StatusOr<const Recording*> Recorded(const Step& step);
  absl::Status Record(const StepSizes& step, Recording& recording);
  absl::StatusOr<Submissions> Record(CommandList list);
  StageCommands StartCommands(const StepLayout& layout, const StepSizes& step, int32_t top_k);
  void PutInputs(const Step& step, const StepLayout& layout) const;
  absl::StatusOr<StepLayout> PlaceAlone(const Step& step, const schema::Dispatch& dispatch,
                                        std::span<std::byte* const> buffers);
  // Tells `budget`, if there is one, how long each submission took.
  static absl::Status Submit(const Submissions& submissions, SubmissionBudget* budget = nullptr);
  static absl::Status AddIntervals(const Submissions& submissions, std::vector<double>& seconds);
  absl::Status Submit(CommandList list);
  absl::Status Upload(Bytes bytes, const GpuRange& to);
  CommandList StartCopies() const { return {traits_, /*budget=*/0}; }

  // A step of few rows is bound by memory, so it does far fewer multiply-adds a second and has a budget of its own.
  SubmissionBudget& BudgetFor(const StepSizes& step) {
    return step.rows <= kFewRows ? few_rows_budget_ : many_rows_budget_;
  }

  std::unique_ptr<Gpu> gpu_;
  GpuTraits traits_;
  const schema::Target* target_ = nullptr;
  int64_t sequences_ = 0, arena_budget_ = 0;
  std::map<const schema::EntryPoint*, std::vector<Stage>> stages_;
  ScheduleChoice schedules_;
  SubmissionBudget few_rows_budget_, many_rows_budget_;
  ResidentMemory memory_;
  Arena gpu_arena_, host_arena_;
  std::list<Recording> recordings_;  // The last used first.
};

}  // namespace gemcut
