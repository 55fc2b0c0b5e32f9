#include "runtime/scheduler/scheduler.h"

#include "runtime/executor/step_checks.h"

namespace gemcut {
namespace {

// A task is admitted with room for this much of its reply, so that it is not set aside again at once.
constexpr int64_t kHeadroom = 64;
// It is not worth a step's wait to share fewer tokens with a prompt that is still being read.
constexpr int64_t kWorthWaitingFor = 32;

absl::Status OnlyIfFatal(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ? status : absl::OkStatus();
}

}  // namespace

Scheduler::Scheduler(BatchModel& model, SchedulerOptions options)
    : model_(model),
      traits_(model.traits()),
      options_(std::move(options)),
      pages_(model),
      planner_(model, options_.pace),
      speculators_(traits_.sequences),
      last_scopes_(traits_.sequences),
      masks_(options_.compute_mask) {
  for (int32_t sequence = traits_.sequences; sequence-- > 0;) free_sequences_.push_back(sequence);
}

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
    Abandon(out_of_memory_);
  } catch (const std::bad_alloc&) {
    Abandon(out_of_memory_);
    Restart();
  }
  return absl::OkStatus();
}

// An exception may leave pages half given. False if there is no memory even to start afresh.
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
    if (Task& task = *next++; task.job.is_gone()) End(task, absl::CancelledError("the client has gone"));
  }
  RETURN_IF_ERROR(AdmitWaiting());
  CollectMasks();
  StepPlan plan = PlanWithPages();
  if (plan.parts.empty()) return absl::OkStatus();
  absl::Status status = AddGuesses(plan);
  if (status.ok()) status = Run(plan);
  if (status.ok()) return status;
  for (const StepPart& part : plan.parts) End(*part.task, status);
  return OnlyIfFatal(status);
}

// ---- Admission -------------------------------------------------------------------------------------------------

// Tenants take turns, and so do the requests of one tenant. Those that run already have had theirs.
std::vector<Task*> Scheduler::WaitingInTurn() {
  std::map<std::string_view, int64_t> of_tenant;
  std::map<int64_t, int64_t> of_request;
  for (const Task* task : Running()) {
    ++of_tenant[task->job.owner.tenant];
    ++of_request[task->job.owner.request];
  }
  std::multimap<int64_t, Task*> by_request, by_tenant;  // By turn, and among equals as they came.
  for (Task& task : tasks_) {
    if (task.sequence == Task::kWaiting) by_request.emplace(of_request[task.job.owner.request]++, &task);
  }
  for (const auto& [turn, task] : by_request) by_tenant.emplace(of_tenant[task->job.owner.tenant]++, task);
  std::vector<Task*> waiting;
  waiting.reserve(by_tenant.size());
  for (const auto& [turn, task] : by_tenant) waiting.push_back(task);
  return waiting;
}

// None passes a task that does not fit, so that a large request is not starved by small ones.
absl::Status Scheduler::AdmitWaiting() {
  std::vector<Task*> running = Running();
  if (free_sequences_.empty() || running.size() == tasks_.size()) return absl::OkStatus();
  for (Task* next : WaitingInTurn()) {
    Task& task = *next;
    if (free_sequences_.empty()) break;
    if (AwaitsSharedPrefix(task, running)) continue;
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

// Where the entry points differ, only the rows that `prefill` made stand for a later prompt's.
std::span<const int32_t> Scheduler::Reusable(const Task& task, int64_t length) const {
  if (!options_.caches_prefixes) return {};
  return task.tokens().first(traits_.entries_agree ? length : std::min(length, task.prompt_size()));
}

bool Scheduler::AwaitsSharedPrefix(const Task& task, std::span<Task* const> running) const {
  const std::span<const int32_t> own = Reusable(task, task.job.reuses_prefix ? task.unread() : 0);
  return std::ranges::any_of(running, [&](const Task* other) {
    const int64_t worthwhile = other->length + kWorthWaitingFor;
    return other->scope == task.scope && worthwhile <= std::min<int64_t>(other->prompt_size(), std::ssize(own)) &&
           std::ranges::equal(own.first(worthwhile), other->tokens().first(worthwhile));
  });
}

absl::StatusOr<bool> Scheduler::Admit(Task& task, std::span<Task* const> running) {
  const auto goal = [](const Task& of) {
    return std::ssize(of.tokens()) + std::clamp<int64_t>(of.job.completion.room(), 1, kHeadroom) - 1;
  };
  std::vector<Growth> others;
  others.reserve(running.size());
  for (const Task* other : running) others.push_back({other->sequence, other->length, goal(*other)});
  const int32_t sequence = free_sequences_.back();
  // The last token always runs, for its logits.
  const std::span<const int32_t> reusable = Reusable(task, task.job.reuses_prefix ? task.unread() - 1 : 0);
  ASSIGN_OR_RETURN(const auto match, pages_.Admit(sequence, task.scope, reusable, goal(task), others));
  if (!match) return false;

  free_sequences_.pop_back();
  task.sequence = sequence;
  task.length = match->resumed;
  task.branch = match->known;
  if (!task.cached) {
    task.cached = match->resumed;
    stats_.prompt_tokens += task.prompt_size();
    stats_.cached_tokens += match->resumed;
  }
  RETURN_IF_ERROR(PrepareHelpers(task));
  return true;
}

absl::Status Scheduler::PrepareHelpers(Task& task) {
  if (task.awaits_mask() && !task.mask_work) {
    RETURN_IF_ERROR(masks_.Start());
    task.mask_work = std::make_shared<MaskThreads::Work>();
    task.mask_work->mask = task.job.completion.pending_mask();
    masks_.Submit(task.mask_work);
  }
  if (!options_.speculator) return absl::OkStatus();
  std::unique_ptr<Speculator>& speculator = speculators_[task.sequence];
  if (!speculator) {
    speculator = options_.speculator(task.sequence);
  } else if (last_scopes_[task.sequence] != task.scope) {
    RETURN_IF_ERROR(speculator->Forget());
  }
  last_scopes_[task.sequence] = task.scope;
  return absl::OkStatus();
}

// ---- Masks -----------------------------------------------------------------------------------------------------

std::vector<Task*> Scheduler::Ready() {
  std::vector<Task*> ready = Running();
  std::erase_if(ready, [](const Task* task) { return task->awaits_mask(); });
  return ready;
}

// Lets a task go on, if its mask comes in time.
bool Scheduler::Resume(Task& task) {
  const auto is_ready = [&] { return task.mask_work->is_ready.load(); };
  if (!is_ready() && !(task.has_quick_masks && masks_.Await(is_ready, mask_deadline_))) return false;
  task.has_quick_masks = task.mask_work->usual() < mask_patience_;
  task.job.completion.Resume();
  return true;
}

// A task whose mask is late sits the step out. If all would, it waits for one, but not so long as to miss a new job.
void Scheduler::CollectMasks() {
  constexpr std::chrono::milliseconds kIdleWait(2);
  if (const std::vector<Task*> running = Running(); !running.empty() && Ready().empty()) {
    const auto is_ready = [](const Task* task) { return task->mask_work->is_ready.load(); };
    masks_.Await([&] { return std::ranges::any_of(running, is_ready); }, MaskThreads::Clock::now() + kIdleWait);
  }
  for (Task* task : Running()) {
    if (!task->awaits_mask() || !Resume(*task)) continue;
    if (Delta delta = task->job.completion.Take(); !delta.empty()) task->job.on_delta(std::move(delta));
    if (task->job.completion.finish()) End(*task, absl::OkStatus());
  }
}

// ---- A step ----------------------------------------------------------------------------------------------------

bool Scheduler::Cover(const StepPlan& plan) {
  std::vector<Growth> step;
  step.reserve(plan.parts.size());
  for (const StepPart& part : plan.parts) step.push_back({part.task->sequence, part.task->length, part.end()});
  return pages_.Cover(step);
}

// The youngest make way, and are computed again later from what the cache still has of them.
StepPlan Scheduler::PlanWithPages() {
  for (std::vector<Task*> running = Running();; running.pop_back()) {
    const std::vector<Task*> ready = Ready();
    if (ready.empty()) return {};
    StepPlan plan = planner_.Plan(ready);
    if (Cover(plan)) return plan;
    GEMCUT_CHECK(running.size() > 1);
    Release(*running.back());
    ++stats_.set_aside;
  }
}

// Beside a prompt's rows a guess would cost as much as it could save.
absl::Status Scheduler::AddGuesses(StepPlan& plan) {
  if (!options_.speculator || plan.reading_rows > 0) return absl::OkStatus();
  for (StepPart& part : plan.parts) {
    Completion& completion = part.task->job.completion;
    const bool may_guess = !std::exchange(part.task->must_not_guess, false) && part.task->has_quick_masks;
    const int64_t most = may_guess ? std::min(completion.room(), traits_.chunk) - 1 : 0;
    const auto guess = [&](LogitsRow logits, auto history) { return completion.Guess(logits, history); };
    ASSIGN_OR_RETURN(part.guesses, speculators_[part.task->sequence]->Draft(
                                       completion.tokens(), most, traits_.vocab_size, guess, std::ssize(plan.parts)));
    while (!part.guesses.empty() && !(plan.Fits(model_) && Cover(plan))) part.guesses.resize(part.guesses.size() / 2);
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
    const size_t certain = task.tokens().size(), wanted = part.wanted();
    task.last_step = stats_.steps;
    statuses.push_back(Take(part, logits.first(wanted)));
    logits = logits.subspan(wanted);
    if (!options_.speculator || plan.reading_rows > 0) continue;
    const int64_t guesses = std::ssize(batch.tokens) - std::ssize(plan.parts);
    speculators_[task.sequence]->Learn(task.tokens().subspan(certain), guesses, model_seconds);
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

// Samples from each row for as long as the guesses are right, and any masks come in time.
absl::Status Scheduler::Take(const StepPart& part, BatchModel::Logits logits) {
  Task& task = *part.task;
  Completion& completion = task.job.completion;
  const int64_t before = task.length;
  const bool was_reading = !task.is_decoding();
  const int64_t wanted = part.wanted();
  if (wanted == 0) task.length += part.rows;
  for (int64_t row = 0; row < wanted && !completion.finish(); ++row) {
    if (row > 0 && part.guesses[row - 1] != task.tokens().back()) break;
    if (task.awaits_mask() && (!Resume(task) || completion.finish())) break;
    if (absl::Status status = CheckFinite(logits[row].values, "logits"); !status.ok()) {
      if (part.guesses.empty()) return status;
      task.must_not_guess = true;  // A wrong guess may overflow where the true text does not.
      break;
    }
    const int64_t read = std::ssize(task.tokens());
    RETURN_IF_ERROR(completion.Sample(logits[row]));
    task.length = read;
    if (task.awaits_mask()) masks_.Submit(task.mask_work);
    stats_.reply_tokens += task.unread();
    stats_.guessed_tokens += row > 0 ? 1 : 0;
  }
  if (before < task.prompt_size()) task.job.on_prompt(std::min(task.length, task.prompt_size()), task.prompt_size());
  if (Delta delta = completion.Take(); !delta.empty()) task.job.on_delta(std::move(delta));

  const int64_t page_tokens = model_.pools().front().page_tokens();
  if (was_reading || before / page_tokens != task.length / page_tokens) Remember(task, /*is_leaving=*/false);
  pages_.Trim(task.sequence, task.length);
  model_.NoteLength(task.sequence, task.length);
  if (!was_reading || !options_.speculator || completion.finish()) return absl::OkStatus();
  return speculators_[task.sequence]->Start(task.tokens().first(task.length));
}

// ---- Leaving ---------------------------------------------------------------------------------------------------

void Scheduler::Remember(const Task& task, bool is_leaving) {
  const auto anchors = std::to_array<int64_t>({task.branch, task.prompt_size(), is_leaving ? task.length : 0});
  pages_.Remember(task.sequence, task.scope, Reusable(task, task.length), anchors);
}

void Scheduler::Release(Task& task) {
  if (task.sequence == Task::kWaiting) return;
  Remember(task, /*is_leaving=*/true);
  pages_.Trim(task.sequence, 0);
  model_.NoteLength(task.sequence, 0);
  free_sequences_.push_back(std::exchange(task.sequence, Task::kWaiting));
  task.length = 0;
}

void Scheduler::End(Task& task, const absl::Status& status) {
  Release(task);
  const Completion& completion = task.job.completion;
  if (status.ok()) {
    task.job.on_end(Outcome{*completion.finish(), *task.cached, completion.reply_size(), completion.thought_size()});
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
  stats_.pools.clear();
  for (const KvPages& pool : model_.pools()) {
    stats_.pools.push_back({pool.window(), pool.capacity(), pool.used_pages(), pool.idle_pages()});
  }
  return stats_;
}

}  // namespace gemcut
