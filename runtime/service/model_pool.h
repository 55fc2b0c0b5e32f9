// The models that a service offers. It loads each on demand, and unloads idle ones to stay within a budget of memory.
#pragma once

#include <condition_variable>
#include <list>

#include "runtime/service/loaded_model.h"

namespace gemcut::service {

// A model that is compiled, and takes no memory yet.
struct PreparedModel {
  int64_t bytes;   // The most that it will take.
  int64_t budget;  // For it and all the others together. A model that is over it runs alone.
  std::function<absl::StatusOr<std::unique_ptr<LoadedModel>>()> load;
};

// The functions may be called from any thread.
struct ModelSource {
  std::vector<std::string> names;          // The first is the one in answers.
  std::vector<std::string> adapters = {};  // The names of its LoRA adapters, which requests give as their model.
  std::function<ModelFacts()> describe = {};
  std::function<absl::StatusOr<PreparedModel>()> prepare = {};
};

// Safe to use from several threads. It must outlive its leases.
class ModelPool {
 public:
  using Discover = std::function<std::vector<ModelSource>()>;

  // One model, which stays loaded. Unless it has adapters, any name means it.
  ModelPool(ModelSource source, std::unique_ptr<LoadedModel> model);
  explicit ModelPool(std::vector<ModelSource> sources);
  // Asks for the models anew whenever they are listed, or a name is unknown.
  explicit ModelPool(Discover discover) : discover_(std::move(discover)) {}

  // Null unless it was made with one.
  const LoadedModel* resident() const { return resident_; }
  bool needs_names() const { return resident_ == nullptr || !entries_.front().source->adapters.empty(); }

  struct Lease {
    std::shared_ptr<const LoadedModel> model;  // It is not unloaded while a copy of this lives.
    std::string name;                          // The model's, or the adapter's.
    std::string adapter;                       // Empty for none.
  };
  // Waits until the model is loaded. It throws an ApiError if that fails, or if there is no such name. An empty name
  // serves if there is only one model.
  Lease Acquire(const std::string& name, const Client& client);

  // Neither loads a model. An adapter is listed after its base.
  ModelFacts Describe(const std::string& name);
  std::vector<ModelFacts> List(bool only_loaded = false);

  struct Stats {
    int64_t loaded = 0, loads = 0, evictions = 0;
    std::optional<SchedulerStats> scheduler = {};  // Summed over all that have generated text.
  };
  Stats stats() const;

 private:
  struct Entry {
    std::shared_ptr<const ModelSource> source;
    std::unique_ptr<LoadedModel> model = {};
    int64_t bytes = 0;
    int64_t users = 0, waiting = 0;
    int64_t loads = 0, last_used = 0;
    bool is_loading = false;
    bool is_draining = false;  // It is to be unloaded, so new requests wait.
    bool is_listed = true;
  };
  struct Found {
    Entry* entry = nullptr;
    std::string adapter = {};
  };
  using Lock = std::unique_lock<std::mutex>;

  void Refresh(Lock& lock);
  Found Match(const std::string& name);
  Found Find(const std::string& name, Lock& lock);
  ModelFacts FactsOf(const Found& found, Lock& lock) const;
  void AwaitModel(Entry& entry, const Client& client, Lock& lock);
  absl::Status Load(Entry& entry);
  void MakeRoom(const PreparedModel& prepared);
  void Unload(Entry& entry, Lock& lock);

  Discover discover_;
  const LoadedModel* resident_ = nullptr;
  std::mutex discovering_;
  TicketLock load_turns_;  // Held while making room and loading.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Entry> entries_;  // None is ever erased.
  int64_t clock_ = 0;
  Stats past_;  // Counts what the models that are gone did.
};

}  // namespace gemcut::service
