#include "runtime/service/model_pool.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "runtime/platform/system.h"

namespace gemcut::service {
namespace {

// Ollama's clients add the tag, and ignore case.
bool IsLooseNameFor(const std::string& asked, const std::string& name) {
  return absl::EqualsIgnoreCase(absl::StripSuffix(asked, ":latest"), name);
}

void AddCounts(const SchedulerStats& more, SchedulerStats& sum) {
  for (const auto count :
       {&SchedulerStats::steps, &SchedulerStats::prompt_tokens, &SchedulerStats::cached_tokens,
        &SchedulerStats::restored_tokens, &SchedulerStats::reply_tokens, &SchedulerStats::accepted_drafts,
        &SchedulerStats::preemptions, &SchedulerStats::tower_runs}) {
    sum.*count += more.*count;
  }
  sum.step_seconds += more.step_seconds;
}

void AddGauges(const SchedulerStats& more, SchedulerStats& sum) {
  sum.running += more.running;
  sum.waiting += more.waiting;
  for (const auto& [window, capacity, used, cached] : more.pools) {
    const auto known = std::ranges::find(sum.pools, window, &SchedulerStats::Pool::window);
    SchedulerStats::Pool& pool = known == sum.pools.end() ? sum.pools.emplace_back() : *known;
    pool = {window, pool.capacity + capacity, pool.used + used, pool.cached + cached};
  }
}

SchedulerStats& SchedulerOf(ModelPool::Stats& stats) {
  return stats.scheduler ? *stats.scheduler : stats.scheduler.emplace();
}

}  // namespace

ModelPool::ModelPool(ModelSource source, std::unique_ptr<LoadedModel> model)
    : resident_(model.get()), past_{.loads = 1} {
  entries_.push_back({std::make_shared<ModelSource>(std::move(source)), std::move(model)});
}

ModelPool::ModelPool(std::vector<ModelSource> sources) {
  for (ModelSource& source : sources) entries_.push_back({std::make_shared<ModelSource>(std::move(source))});
}

// ---- Names -----------------------------------------------------------------------------------------------------

// A model that is loaded stays as it is until it is next loaded.
void ModelPool::Refresh(Lock& lock) {
  if (!discover_) return;
  lock.unlock();
  const std::lock_guard alone(discovering_);
  std::vector<ModelSource> sources = discover_();
  lock.lock();
  for (Entry& entry : entries_) entry.is_listed = false;
  for (ModelSource& source : sources) {
    const auto known =
        std::ranges::find(entries_, source.names, [](const Entry& entry) { return entry.source->names; });
    Entry& entry = known == entries_.end() ? entries_.emplace_back() : *known;
    entry.source = std::make_shared<ModelSource>(std::move(source));
    entry.is_listed = true;
  }
}

ModelPool::Found ModelPool::Match(const std::string& name) {
  if (!needs_names()) return {&entries_.front()};
  if (name.empty() && std::ranges::count(entries_, true, &Entry::is_listed) == 1)
    return {&*std::ranges::find(entries_, true, &Entry::is_listed)};
  for (const bool is_exact : {true, false}) {
    const auto matches = [&](const std::string& known) {
      return is_exact ? name == known : IsLooseNameFor(name, known);
    };
    for (Entry& entry : entries_) {
      if (!entry.is_listed) continue;
      const ModelSource& source = *entry.source;
      if (std::ranges::any_of(source.names, matches)) return {&entry};
      if (const auto adapter = std::ranges::find_if(source.adapters, matches); adapter != source.adapters.end())
        return {&entry, *adapter};
    }
  }
  return {};
}

ModelPool::Found ModelPool::Find(const std::string& name, Lock& lock) {
  constexpr size_t kMostNamesShown = 20;
  if (Found found = Match(name); found.entry != nullptr && (found.entry->model || !discover_)) return found;
  Refresh(lock);
  if (Found found = Match(name); found.entry != nullptr) return found;
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (!entry.is_listed) continue;
    names.push_back(entry.source->names.front());
    names.insert(names.end(), entry.source->adapters.begin(), entry.source->adapters.end());
  }
  const std::string choices =
      names.empty() || names.size() > kMostNamesShown ? "one from /v1/models" : absl::StrJoin(names, " or ");
  if (name.empty()) throw ApiError{400, Cat("the request names no model; set model to ", choices), "model"};
  throw ApiError{404,
                 Cat("there is no model ", Quoted(name), " here; use ", choices,
                     discover_ ? ", or get it first with `gemcut pull`" : ""),
                 "model", "model_not_found"};
}

ModelFacts ModelPool::FactsOf(const Found& found, Lock& lock) const {
  const std::shared_ptr<const ModelSource> source = found.entry->source;
  ModelFacts facts;
  if (found.entry->model) {
    facts = found.entry->model->facts;
  } else {
    lock.unlock();
    facts = source->describe();
    lock.lock();
  }
  facts.name = found.adapter.empty() ? source->names.front() : found.adapter;
  facts.parent = found.adapter.empty() ? "" : source->names.front();
  return facts;
}

ModelFacts ModelPool::Describe(const std::string& name) {
  Lock lock(mutex_);
  return FactsOf(Find(name, lock), lock);
}

std::vector<ModelFacts> ModelPool::List(bool only_loaded) {
  Lock lock(mutex_);
  if (!only_loaded) Refresh(lock);
  std::vector<ModelFacts> list;
  for (Entry& entry : entries_) {
    if (only_loaded ? !entry.model : !entry.is_listed) continue;
    list.push_back(FactsOf({&entry}, lock));
    for (const std::string& adapter : std::vector(entry.source->adapters))
      list.push_back(FactsOf({&entry, adapter}, lock));
  }
  return list;
}

// ---- Loading ---------------------------------------------------------------------------------------------------

ModelPool::Lease ModelPool::Acquire(const std::string& name, const Client& client) {
  Lock lock(mutex_);
  const Found found = Find(name, lock);
  Entry& entry = *found.entry;
  const std::shared_ptr<const ModelSource> source = entry.source;
  AwaitModel(entry, client, lock);
  const LoadedModel* model = entry.model.get();
  lock.unlock();
  const auto release = [this, &entry](const LoadedModel*) {
    const std::lock_guard leaving(mutex_);
    entry.last_used = ++clock_;
    if (--entry.users == 0) changed_.notify_all();
  };
  std::shared_ptr<const LoadedModel> held(model, release);
  return {std::move(held), found.adapter.empty() ? source->names.front() : found.adapter, found.adapter};
}

// Makes the caller a user of the entry's model. A load makes users of all that waited for it, so that it is not
// unloaded again before they have had their turn.
void ModelPool::AwaitModel(Entry& entry, const Client& client, Lock& lock) {
  const auto has_failed = [&] { return resident_ == nullptr && entry.model && !entry.model->failure().ok(); };
  for (const int64_t loads = entry.loads; entry.loads == loads;) {
    if (entry.model && !entry.is_draining && !has_failed()) {
      ++entry.users;
      return;
    }
    ++entry.waiting;
    const absl::Cleanup stop_waiting = [&] { entry.waiting -= entry.loads == loads ? 1 : 0; };
    if (entry.is_loading || (entry.model && (entry.users > 0 || !has_failed()))) {
      changed_.wait_for(lock, client.poll_interval);
      if (entry.loads == loads && client.is_gone()) Need(absl::CancelledError("the client has gone"));
      continue;
    }
    entry.is_loading = true;
    lock.unlock();
    const absl::Cleanup end_load = [&] {
      lock.lock();
      entry.is_loading = false;
      changed_.notify_all();
    };
    if (const absl::Status status = Load(entry); !status.ok())
      throw ApiError{500, Cat("the model cannot be loaded: ", status.message()), "model", "model_not_loaded"};
  }
}

absl::Status ModelPool::Load(Entry& entry) {
  Lock lock(mutex_);
  const std::shared_ptr<const ModelSource> source = entry.source;
  lock.unlock();
  ASSIGN_OR_RETURN(const PreparedModel prepared, source->prepare());
  const std::lock_guard turn(load_turns_);
  lock.lock();
  if (entry.model) Unload(entry, lock);  // It has failed.
  lock.unlock();
  MakeRoom(prepared);
  absl::StatusOr<std::unique_ptr<LoadedModel>> model = prepared.load();
  if (absl::IsResourceExhausted(model.status())) {  // Other programs have taken some of the budget.
    MakeRoom({.bytes = prepared.budget, .budget = prepared.budget});
    model = prepared.load();
  }
  RETURN_IF_ERROR(model.status());
  lock.lock();
  entry.model = *std::move(model);
  entry.bytes = prepared.bytes;
  entry.users += std::exchange(entry.waiting, 0);
  entry.last_used = ++clock_;
  ++entry.loads;
  ++past_.loads;
  return absl::OkStatus();
}

// Unloads idle models, the least recently used first. If that is not enough, a busy one takes no more requests until
// it is idle too. No reply is ever cut short.
void ModelPool::MakeRoom(const PreparedModel& prepared) {
  Lock lock(mutex_);
  while (true) {
    int64_t bytes = prepared.bytes;
    Entry* victim = nullptr;
    const auto rank = [](const Entry& entry) {
      return std::tuple(entry.users > 0, !entry.is_draining, entry.last_used);
    };
    for (Entry& entry : entries_) {
      if (!entry.model) continue;
      bytes += entry.bytes;
      if (victim == nullptr || rank(entry) < rank(*victim)) victim = &entry;
    }
    if (victim == nullptr || bytes <= prepared.budget) break;
    victim->is_draining = true;
    if (victim->users > 0) {
      changed_.wait(lock);
    } else {
      ++past_.evictions;
      Unload(*victim, lock);
    }
  }
  for (Entry& entry : entries_) entry.is_draining = false;
  changed_.notify_all();
}

void ModelPool::Unload(Entry& entry, Lock& lock) {
  std::unique_ptr<LoadedModel> model = std::move(entry.model);
  if (model->completions) AddCounts(model->completions->scheduler().stats(), SchedulerOf(past_));
  lock.unlock();
  model.reset();
  ReturnFreeMemory();
  lock.lock();
}

ModelPool::Stats ModelPool::stats() const {
  const std::lock_guard lock(mutex_);
  Stats stats = past_;
  for (const Entry& entry : entries_) {
    stats.loaded += entry.model ? 1 : 0;
    if (!entry.model || !entry.model->completions) continue;
    const SchedulerStats own = entry.model->completions->scheduler().stats();
    AddCounts(own, SchedulerOf(stats));
    AddGauges(own, SchedulerOf(stats));
  }
  return stats;
}

}  // namespace gemcut::service
