#include "runtime/scheduler/scheduler.h"

#include "runtime/executor/step_checks.h"
#include "runtime/towers/soft_rows.h"

namespace gemcut {
namespace {

absl::Status OnlyIfFatal(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ? status : absl::OkStatus();
}

void EmitDelta(Task& task) {
  if (Delta delta = task.job.completion.Take(); !delta.empty()) task.job.on_delta(std::move(delta));
}

}  // namespace

Scheduler::Scheduler(BatchModel& model, SchedulerOptions options)
    : model_(model),
      traits_(model.traits()),
      options_(std::move(options)),
      pages_(model, options_.prefix_caching, options_.page_store),
      adapters_(model),
      planner_(model, options_.pace),
      towers_(model.towers()),
      speculators_(traits_.sequences),
      last_scopes_(traits_.sequences),
      masks_(options_.compute_mask) {
  for (int32_t sequence = traits_.sequences; sequence-- > 0;) free_sequences_.push_back(sequence);
}

void Scheduler::Add(Job job) { tasks_.push_back({.job = std::move(job), .number = arrivals_++}); }

void Scheduler::Add(std::list<Task> tasks) {
  for (Task& task : tasks) task.number = arrivals_++;
  tasks_.splice(tasks_.end(), tasks);
}

std::vector<Task*> Scheduler::Running() {
  std::vector<Task*> running;
  for (Task& task : tasks_) {
    if (task.sequence != Task::kWaiting) running.push_back(&task);
  }
  return running;
}

absl::Status Scheduler::Step() {
  try {
    if (!must_restart_ || Restart()) return TryStep();
    Abandon(options_.out_of_memory);
  } catch (const std::bad_alloc&) {
    Abandon(options_.out_of_memory);
    Restart();
  }
  return absl::OkStatus();
}

// An exception may leave the page tables inconsistent. Returns false if there is no memory even to rebuild them.
bool Scheduler::Restart() {
  must_restart_ = true;
  try {
    pages_.Reset();
  } catch (const std::bad_alloc&) {
    return false;
  }
  free_sequences_.clear();
  for (int32_t sequence = traits_.sequences; sequence-- > 0;) {
    model_.NoteLength(sequence, 0);
    free_sequences_.push_back(sequence);
  }
  std::ranges::fill(last_scopes_, "");
  must_restart_ = false;
  return true;
}

absl::Status Scheduler::TryStep() {
  for (auto next = tasks_.begin(); next != tasks_.end();) {
    Task& task = *next++;
    if (const absl::Status status = CheckTask(task); !status.ok()) End(task, status);
  }
  RETURN_IF_ERROR(AdmitWaiting());
  CollectSoftTokens();
  CollectMasks();
  StepPlan plan = PlanWithPages();
  if (plan.parts.empty()) return absl::OkStatus();
  const std::unique_lock turn = TakeTurn();  // One for the step and all its drafts.
  if (plan.ends_with_slow_part) RETURN_IF_ERROR(RunSlowPart(plan));
  if (plan.parts.empty()) return absl::OkStatus();
  absl::Status status = AddDrafts(plan);
  if (status.ok()) status = Run(plan);
  if (status.ok()) return status;
  for (const StepPart& part : plan.parts) End(*part.task, status);
  return OnlyIfFatal(status);
}

absl::Status Scheduler::CheckTask(Task& task) {
  if (task.job.is_cancelled()) return absl::CancelledError("the client has gone");
  if (std::exchange(task.is_validated, true)) return absl::OkStatus();
  if (!task.input().media.empty() && model_.towers() == nullptr) {
    return Invalid("the prompt has media, and the model takes only text; leave them out");
  }
  RETURN_IF_ERROR(planner_.CheckSpans(task));
  return CheckPromptIds(task.input(), traits_.vocab_size);
}

// Whatever runs a model does so in turn with its towers and with other models, whose threads are the same.
std::unique_lock<TicketLock> Scheduler::TakeTurn() {
  return model_.turns() == nullptr ? std::unique_lock<TicketLock>() : std::unique_lock(*model_.turns());
}

// ---- Admission -------------------------------------------------------------------------------------------------

// Orders the waiting tasks round-robin by tenant, and within a tenant by request. A running task has used up a turn.
std::vector<Task*> Scheduler::WaitingInTurn() {
  std::map<std::string_view, int64_t> of_tenant;
  std::map<int64_t, int64_t> of_request;
  for (const Task* task : Running()) {
    ++of_tenant[task->job.owner.tenant];
    ++of_request[task->job.owner.request];
  }
  std::multimap<int64_t, Task*> by_request, by_tenant;  // By turn, and then in the order of insertion.
  for (Task& task : tasks_) {
    if (task.sequence == Task::kWaiting) by_request.emplace(of_request[task.job.owner.request]++, &task);
  }
  for (const auto& [turn, task] : by_request) by_tenant.emplace(of_tenant[task->job.owner.tenant]++, task);
  std::vector<Task*> waiting;
  waiting.reserve(by_tenant.size());
  for (const auto& [turn, task] : by_tenant) waiting.push_back(task);
  return waiting;
}

// Admission stops at the first task that does not fit, so that small requests cannot starve a large one.
absl::Status Scheduler::AdmitWaiting() {
  std::vector<Task*> running = Running();
  if (free_sequences_.empty() || running.size() == tasks_.size()) return absl::OkStatus();
  for (Task* next : WaitingInTurn()) {
    Task& task = *next;
    if (free_sequences_.empty()) break;
    if (pages_.AwaitsSharedPrefix(task, running)) continue;
    const absl::StatusOr<bool> is_admitted = Admit(task, running);
    if (!is_admitted.ok()) {
      End(task, is_admitted.status());
      return OnlyIfFatal(is_admitted.status());
    }
    GEMCUT_CHECK(*is_admitted || !running.empty());
    if (!*is_admitted) break;
    running.push_back(&task);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Scheduler::Admit(Task& task, std::span<Task* const> running) {
  ASSIGN_OR_RETURN(const bool has_slot, adapters_.Admit(task, running));
  if (!has_slot) return false;
  ASSIGN_OR_RETURN(const bool has_pages, pages_.Admit(task, free_sequences_.back(), running));
  if (!has_pages) return false;
  free_sequences_.pop_back();
  if (!task.cached) {
    task.cached = task.length;
    stats_.prompt_tokens += task.prompt_size();
    stats_.cached_tokens += task.length;
    RETURN_IF_ERROR(StartMask(task));
  }
  RETURN_IF_ERROR(PrepareSpeculator(task));
  return true;
}

absl::Status Scheduler::PrepareSpeculator(const Task& task) {
  if (!options_.speculator) return absl::OkStatus();
  std::unique_ptr<Speculator>& speculator = speculators_[task.sequence];
  if (!speculator) {
    speculator = options_.speculator(task.sequence);
  } else if (last_scopes_[task.sequence] != task.scope) {
    const std::unique_lock turn = TakeTurn();
    RETURN_IF_ERROR(speculator->Reset());
  }
  last_scopes_[task.sequence] = task.scope;
  return absl::OkStatus();
}

// ---- Media -----------------------------------------------------------------------------------------------------

// Tasks share the work on a medium only as they would share its pages: within a scope.
absl::StatusOr<std::shared_ptr<const TowerThread::Encoding>> Scheduler::EncodingFor(const Task& task,
                                                                                    const PromptMedium& medium) {
  for (const Task& other : tasks_) {
    if (!other.soft_tokens || other.scope != task.scope) continue;
    if (other.soft_tokens->medium().hash() == medium.medium->hash()) return other.soft_tokens;
  }
  ++stats_.tower_runs;
  return towers_.Submit(medium.medium);
}

// A tower runs only once a task has reached its medium, and so never for one that the prefix cache has taken it past.
absl::Status Scheduler::FollowMedia(Task& task) {
  task.awaits_tower = false;
  const PromptMedium* medium = task.input().MediumAt(task.length);
  if (medium == nullptr) {
    if (task.length >= task.soft_end) task.soft_tokens = nullptr;
    return absl::OkStatus();
  }
  if (!task.soft_tokens || task.soft_end != medium->end) {
    ASSIGN_OR_RETURN(task.soft_tokens, EncodingFor(task, *medium));
    task.soft_end = medium->end;
  }
  task.awaits_tower = !task.soft_tokens->is_done();
  if (task.awaits_tower) return absl::OkStatus();
  RETURN_IF_ERROR(task.soft_tokens->result().status());
  return CheckSoftTokens(task.input(), *medium, *task.soft_tokens->result());
}

// A task whose tower is at work skips the step. If every task would, this waits, but only briefly, so that a new job or
// a cancellation is noticed soon.
void Scheduler::CollectSoftTokens() {
  constexpr std::chrono::milliseconds kIdleWait(10);
  if (model_.towers() == nullptr) return;
  const std::vector<Task*> running = Running();
  if (!running.empty() && std::ranges::all_of(running, &Task::awaits_tower)) {
    const auto is_done = [](const Task* task) { return task->soft_tokens->is_done(); };
    towers_.Await([&] { return std::ranges::any_of(running, is_done); }, kIdleWait);
  }
  for (Task* task : running) {
    if (const absl::Status status = FollowMedia(*task); !status.ok()) End(*task, status);
  }
}

// ---- Constrained decoding --------------------------------------------------------------------------------------

std::vector<Task*> Scheduler::Ready() {
  std::vector<Task*> ready = Running();
  std::erase_if(ready, [](const Task* task) { return task->awaits_mask() || task->awaits_tower; });
  return ready;
}

// Computes the mask for a task's next token, if it needs one, or hands that work to a thread.
absl::Status Scheduler::StartMask(Task& task) {
  if (!options_.has_mask_threads) task.job.completion.ComputeMask();
  if (!task.awaits_mask()) return absl::OkStatus();
  if (!task.mask_work) {
    RETURN_IF_ERROR(masks_.Start());
    task.mask_work = std::make_shared<MaskThreads::Work>();
    task.mask_work->mask = task.job.completion.pending_mask();
  }
  masks_.Submit(task.mask_work);
  return absl::OkStatus();
}

// Returns false if the task's mask is not ready by the step's deadline.
bool Scheduler::AwaitMask(Task& task) {
  const auto is_ready = [&] { return task.mask_work->is_ready.load(); };
  if (!is_ready() && !(task.has_quick_masks && masks_.Await(is_ready, mask_deadline_))) return false;
  task.has_quick_masks = task.mask_work->mean_time() < mask_patience_;
  task.job.completion.OnMaskReady();
  return true;
}

// A task whose mask is late skips the step. If every task would, this waits for one, but only briefly, so that a new
// job is noticed soon.
void Scheduler::CollectMasks() {
  constexpr std::chrono::milliseconds kIdleWait(2);
  const std::vector<Task*> running = Running();
  if (std::ranges::any_of(running, &Task::awaits_mask) && Ready().empty()) {
    const auto is_ready = [](const Task* task) { return task->awaits_mask() && task->mask_work->is_ready; };
    masks_.Await([&] { return std::ranges::any_of(running, is_ready); }, MaskThreads::Clock::now() + kIdleWait);
  }
  for (Task* task : running) {
    if (!task->awaits_mask() || !AwaitMask(*task)) continue;
    EmitDelta(*task);
    if (task->job.completion.finish()) End(*task, absl::OkStatus());
  }
}

// ---- A step ----------------------------------------------------------------------------------------------------

// If pages run out, the youngest task is preempted. It is recomputed later, from what the prefix cache still has of it.
StepPlan Scheduler::PlanWithPages() {
  for (std::vector<Task*> running = Running();; running.pop_back()) {
    const std::vector<Task*> ready = Ready();
    if (ready.empty()) return {};
    StepPlan plan = planner_.Plan(ready);
    if (pages_.Allocate(plan)) return plan;
    GEMCUT_CHECK(running.size() > 1);
    Release(*running.back());
    ++stats_.preemptions;
  }
}

// Takes the slow part out of the plan, and runs a slice of it. The rest of the pace is left for the plan's own step.
absl::Status Scheduler::RunSlowPart(StepPlan& plan) {
  const StepPart part = std::move(plan.parts.back());
  plan.parts.pop_back();
  plan.ends_with_slow_part = false;
  Task& task = *part.task;
  if (!task.slow_step) task.slow_step = model_.BeginSlowStep(StepPlan{EntryKind::Prefill, {part}}.ToBatch());
  const double start = options_.clock();
  const absl::StatusOr<bool> is_complete = task.slow_step(options_.pace / 2);
  stats_.step_seconds += options_.clock() - start;
  absl::Status status = is_complete.status();
  if (is_complete.value_or(false)) {
    task.slow_step = nullptr;
    task.last_step = ++stats_.steps;
    status = Advance(part, {});
  }
  if (!status.ok()) End(task, status);
  return OnlyIfFatal(status);
}

// A step with prefill rows is bound by arithmetic, so a draft there would cost as much as it could save.
absl::Status Scheduler::AddDrafts(StepPlan& plan) {
  if (!options_.speculator || plan.prefill_rows > 0) return absl::OkStatus();
  for (StepPart& part : plan.parts) {
    Completion& completion = part.task->job.completion;
    const bool may_draft = !std::exchange(part.task->must_not_draft, false) && part.task->has_quick_masks;
    const int64_t most = may_draft ? std::min(completion.room(), traits_.chunk) - 1 : 0;
    const auto choose = [&](LogitsRow logits, auto history) { return completion.SampleDraft(logits, history); };
    ASSIGN_OR_RETURN(part.drafts, speculators_[part.task->sequence]->Draft(
                                      completion.tokens(), most, traits_.vocab_size, choose, std::ssize(plan.parts)));
    while (!part.drafts.empty() && !(plan.Fits(model_) && pages_.Allocate(plan))) {
      part.drafts.resize(part.drafts.size() / 2);
    }
  }
  return absl::OkStatus();
}

absl::Status Scheduler::Run(const StepPlan& plan) {
  const double start = options_.clock();
  const Batch batch = plan.ToBatch();
  ASSIGN_OR_RETURN(BatchModel::Logits logits, model_.Run(plan.entry, batch));
  const double model_seconds = options_.clock() - start;
  ++stats_.steps;
  mask_patience_ =
      std::chrono::duration_cast<MaskThreads::Clock::duration>(std::chrono::duration<double>(model_seconds / 2));
  mask_deadline_ = MaskThreads::Clock::now() + mask_patience_;

  std::vector<absl::Status> statuses;
  for (const StepPart& part : plan.parts) {
    Task& task = *part.task;
    const size_t old_size = task.tokens().size(), wanted = part.wanted();
    task.last_step = stats_.steps;
    statuses.push_back(Advance(part, logits.first(wanted)));
    logits = logits.subspan(wanted);
    if (!options_.speculator || plan.prefill_rows > 0) continue;
    const int64_t drafts = std::ssize(batch.tokens) - std::ssize(plan.parts);
    speculators_[task.sequence]->Learn(task.tokens().subspan(old_size), drafts, model_seconds);
  }
  for (size_t i = 0; i < statuses.size(); ++i) {
    Task& task = *plan.parts[i].task;
    if (!statuses[i].ok() || task.job.completion.finish()) End(task, statuses[i]);
  }
  const double seconds = options_.clock() - start;
  planner_.NoteStep(plan, seconds);
  stats_.step_seconds += seconds;
  return absl::OkStatus();
}

// Samples a token from each row in turn. The row of a draft counts only if that draft was the token just sampled.
absl::Status Scheduler::SampleAndVerify(const StepPart& part, BatchModel::Logits logits) {
  Task& task = *part.task;
  Completion& completion = task.job.completion;
  for (size_t row = 0; row < logits.size() && !completion.finish(); ++row) {
    if (row > 0 && part.drafts[row - 1] != task.tokens().back()) break;
    if (task.awaits_mask() && (!AwaitMask(task) || completion.finish())) break;
    if (absl::Status status = CheckFinite(logits[row].values, "logits"); !status.ok()) {
      if (part.drafts.empty()) return status;
      task.must_not_draft = true;  // A wrong draft may overflow where the true text does not, so the row is retried.
      break;
    }
    const int64_t computed = std::ssize(task.tokens());
    RETURN_IF_ERROR(completion.Sample(logits[row]));
    task.length = computed;
    stats_.reply_tokens += task.uncomputed();
    if (row > 0) {
      ++task.accepted_drafts;
      ++stats_.accepted_drafts;
    }
    RETURN_IF_ERROR(StartMask(task));
  }
  return absl::OkStatus();
}

// Takes a task past its rows of a step, and reports its events.
absl::Status Scheduler::Advance(const StepPart& part, BatchModel::Logits logits) {
  Task& task = *part.task;
  const int64_t old_length = task.length;
  const bool was_prefilling = !task.is_decoding();
  for (int64_t left = part.scored(); left > 0; --left, logits = logits.subspan(1)) {
    RETURN_IF_ERROR(CheckFinite(logits.front().values, "logits"));
    task.job.completion.ScorePrompt(logits.front().values);
  }
  if (logits.empty()) task.length += part.rows;
  RETURN_IF_ERROR(SampleAndVerify(part, logits));
  if (old_length < task.prompt_size()) {
    task.job.on_prefill({*task.cached, std::min(task.length, task.prompt_size()), task.prompt_size()});
  }
  EmitDelta(task);
  pages_.AfterStep(task, old_length);
  model_.NoteLength(task.sequence, task.length);

  // A draft model follows each chunk, to keep the pace for other sequences. With no others, the first token goes first.
  const bool drafter_waits = traits_.sequences == 1 && !task.is_decoding();
  if (!options_.speculator || !was_prefilling || drafter_waits || task.job.completion.finish()) return absl::OkStatus();
  return speculators_[task.sequence]->Prefill(task.tokens().first(task.length));
}

// ---- Leaving ---------------------------------------------------------------------------------------------------

void Scheduler::Release(Task& task) {
  if (task.sequence == Task::kWaiting) return;
  pages_.Release(task);
  model_.NoteLength(task.sequence, 0);
  free_sequences_.push_back(std::exchange(task.sequence, Task::kWaiting));
  task.length = 0;
  task.awaits_tower = false;
  task.slow_step = nullptr;
}

void Scheduler::End(Task& task, const absl::Status& status) {
  Release(task);
  Completion& completion = task.job.completion;
  if (absl::IsCancelled(status) && task.job.keeps_cancelled_reply) {
    completion.End(Finish::kCancelled);
    EmitDelta(task);
  }
  if (status.ok() || completion.finish() == Finish::kCancelled) {
    task.job.on_end(Outcome{*completion.finish(), task.cached.value_or(0), completion.reply_size(),
                            completion.thought_size(), task.accepted_drafts, completion.is_thinking(),
                            completion.stop_string()});
  } else {
    task.job.on_end(status);
  }
  tasks_.remove_if([&](const Task& other) { return &other == &task; });
}

void Scheduler::Abandon(const absl::Status& reason) {
  for (; !tasks_.empty(); tasks_.pop_front()) tasks_.front().job.on_end(reason);
}

const SchedulerStats& Scheduler::stats() {
  stats_.waiting = std::ranges::count(tasks_, Task::kWaiting, &Task::sequence);
  stats_.running = std::ssize(tasks_) - stats_.waiting;
  stats_.restored_tokens = pages_.restored_tokens();
  stats_.pools.clear();
  for (const KvPages& pool : model_.pools()) {
    stats_.pools.push_back({pool.window(), pool.capacity(), pool.used_pages(), pool.idle_pages()});
  }
  return stats_;
}

}  // namespace gemcut
