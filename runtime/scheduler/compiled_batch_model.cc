#include "runtime/scheduler/compiled_batch_model.h"

#include "runtime/executor/assistant.h"
#include "runtime/platform/cpu.h"
#include "runtime/speculative/assistant_drafter.h"
#include "runtime/speculative/lookup_drafter.h"
#include "runtime/towers/compiled_towers.h"

namespace gemcut {
namespace {

// A tower goes where the text model went or, if there is no room for it there, on the CPU.
DeviceOptions DevicesForTowers(const Executor& executor) {
  DeviceOptions devices = executor.options().devices;
  const std::string chosen = executor.placement().device;
  if (auto list = ParseDevices(chosen == "cpu" ? chosen : chosen + ",cpu"); list.ok()) devices.list = *std::move(list);
  devices.vet = nullptr;
  return devices;
}

class CompiledBatchModel : public BatchModel {
 public:
  CompiledBatchModel(std::unique_ptr<Executor> executor, const std::shared_ptr<const Artifact>& artifact)
      : executor_(std::move(executor)), manifest_(artifact->manifest()), entries_agree_(EntryPointsAgree(manifest_)) {
    if (IsEmpty(manifest_.towers())) return;
    towers_ = TowersOf(artifact, executor_->options().pool, DevicesForTowers(*executor_));
  }

  absl::Status FindEntries() {
    ASSIGN_OR_RETURN(prefill_, executor_->FindEntry(EntryKind::Prefill));
    ASSIGN_OR_RETURN(decode_, executor_->FindEntry(EntryKind::Decode));
    if (manifest_.assistant() == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(draft_, executor_->FindEntry(EntryKind::Draft));
    return absl::OkStatus();
  }

  Traits traits() const override {
    const StepOptions& options = executor_->options();
    return {manifest_.model()->vocab_size(),
            options.context_size,
            static_cast<int32_t>(options.sequences),
            options.chunk,
            entries_agree_,
            options.longest_block,
            /*has_slow_steps=*/executor_->gpu() == nullptr,
            options.adapter_slots};
  }
  Placement placement() const override { return executor_->placement(); }
  CacheBytes cache_bytes() const override { return executor_->cache().touched(); }
  std::span<KvPages> pools() override { return executor_->cache().pools(); }

  Towers* towers() override { return towers_.get(); }
  TicketLock* turns() override { return &executor_->options().pool->turns(); }

  std::string PageIdentity() const override {
    const Placement place = placement();
    const Adapter* adapter = executor_->options().adapter.get();
    return Cat(GEMCUT_VERSION, " ", executor_->artifact().checksum(), " ", place.target->name()->str(), " ",
               HostCpuSignature(), " ", place.device, " ", place.gpu, " ", adapter == nullptr ? "" : adapter->digest);
  }

  size_t PageBytes(const KvPages& pool) const override {
    size_t bytes = 0;
    for (const schema::Cache* cache : *executor_->target().caches())
      bytes += cache->window() == pool.window() ? cache->page_bytes() : 0;
    return bytes;
  }
  absl::Status ExportPage(const KvPages& pool, int32_t page, std::span<std::byte> bytes) override {
    return executor_->ExportPage(pool.window(), page, bytes);
  }
  absl::Status ImportPage(const KvPages& pool, int32_t page, Bytes bytes) override {
    return executor_->ImportPage(pool.window(), page, bytes);
  }

  absl::Status CopyPage(const KvPages& pool, int32_t from, int32_t to) override {
    return executor_->CopyPage(pool.window(), from, to);
  }

  absl::Status LoadAdapter(int32_t slot, const Adapter& adapter) override {
    return executor_->LoadAdapter(slot, &adapter);
  }

  bool Fits(EntryKind entry, int64_t rows, int64_t wanted, int64_t length) const override {
    return executor_->Fits(Find(entry), rows, wanted, length);
  }

  absl::StatusOr<Logits> Run(EntryKind entry, const Batch& batch) override {
    RETURN_IF_ERROR(executor_->Run(Find(entry), batch).status());
    for (size_t first = 0, end = 0; first < batch.wanted.size(); first = end) {
      const int32_t sequence = batch.sequences[batch.wanted[first]];
      while (end < batch.wanted.size() && batch.sequences[batch.wanted[end]] == sequence) ++end;
      const auto found = assistants_.find(sequence);
      if (found == assistants_.end()) continue;
      found->second.Follow(Find(entry), static_cast<int64_t>(end - first), batch.positions[batch.wanted[end - 1]] + 1,
                           static_cast<int64_t>(first));
    }
    return executor_->Logits(Find(entry), std::ssize(batch.wanted));
  }

  SlowStep BeginSlowStep(const Batch& batch) override {
    return [this, step = std::make_shared<Executor::SlowStep>(Executor::SlowStep{batch})](double seconds) {
      return executor_->Continue(*prefill_, *step, seconds);
    };
  }

  std::unique_ptr<Drafter> StartAssistant(int32_t sequence) override {
    if (draft_ == nullptr) return nullptr;
    Assistant& assistant = assistants_.try_emplace(sequence, *executor_, *draft_, manifest_, sequence).first->second;
    return std::make_unique<AssistantDrafter>([&assistant](std::span<const int32_t> tokens) {
      return assistant.Draft(assistant.length(), tokens.subspan(assistant.length()));
    });
  }

  void NoteLength(int32_t sequence, int64_t length) override {
    if (const auto found = assistants_.find(sequence); found != assistants_.end()) found->second.Rewind(length);
  }

 private:
  const schema::EntryPoint& Find(EntryKind entry) const { return entry == EntryKind::Prefill ? *prefill_ : *decode_; }

  std::unique_ptr<Executor> executor_;
  const schema::Manifest& manifest_;
  bool entries_agree_;
  std::unique_ptr<Towers> towers_;
  const schema::EntryPoint *prefill_ = nullptr, *decode_ = nullptr, *draft_ = nullptr;
  std::map<int32_t, Assistant> assistants_;  // By sequence.
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchModel>> LoadBatchModel(const std::shared_ptr<const Artifact>& artifact,
                                                           const EngineOptions& options, int32_t sequences,
                                                           std::optional<int64_t> pool_bytes) {
  const schema::Manifest& manifest = artifact->manifest();
  ASSIGN_OR_RETURN(StepOptions chosen, WithDefaults(options, *manifest.model(), sequences));
  chosen.pool_bytes = pool_bytes;
  ASSIGN_OR_RETURN(auto executor, Executor::Create(artifact, chosen));
  auto model = std::make_unique<CompiledBatchModel>(std::move(executor), artifact);
  RETURN_IF_ERROR(model->FindEntries());
  return model;
}

SpeculatorMaker OwnSpeculators(BatchModel& model) {
  return [&model](int32_t sequence) {
    std::unique_ptr<Drafter> assistant = model.StartAssistant(sequence);
    return std::make_unique<Speculator>(assistant ? std::move(assistant) : std::make_unique<LookupDrafter>());
  };
}

}  // namespace gemcut
