#include "runtime/executor/engine.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/executor/assistant.h"
#include "runtime/executor/executor.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/options.h"
#include "runtime/platform/system.h"

namespace gemcut {
namespace {

class CompiledModel : public Model {
 public:
  CompiledModel(std::shared_ptr<Executor> executor, int32_t sequence, std::unique_ptr<Assistant> assistant,
                int64_t vocab_size)
      : executor_(std::move(executor)),
        sequence_(sequence),
        assistant_(std::move(assistant)),
        vocab_size_(vocab_size) {}

  int64_t vocab_size() const override { return vocab_size_; }
  int64_t context_size() const override { return executor_->options().context_size; }
  std::span<const int32_t> tokens() const override { return tokens_; }

  absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) override {
    RETURN_IF_ERROR(CheckInput(tokens));
    ASSIGN_OR_RETURN(const auto* entry, executor_->FindEntry(options.entry));
    const int64_t total = std::ssize(tokens);
    const int64_t first_wanted = total - std::min(options.wanted, total);
    for (int64_t done = 0; done < total;) {
      int64_t rows = executor_->RowsThatFit(*entry, total - done, total - std::max(first_wanted, done), length());
      if (options.cut) rows = options.cut(length(), length() + rows) - length();
      const int64_t wanted = std::clamp<int64_t>(done + rows - first_wanted, 0, rows);
      ASSIGN_OR_RETURN(const auto logits, Step(*entry, tokens.subspan(done, rows), wanted, options));
      done += rows;
      for (int64_t i = 0; i < wanted && options.sink; ++i) {
        RETURN_IF_ERROR(options.sink(done - wanted + i, logits[i]));
      }
      if (options.progress) options.progress(done);
    }
    return absl::OkStatus();
  }

  void Mark() override { mark_ = length(); }

  void Rewind(int64_t to) override {
    const auto resumable = [&](int64_t position) { return executor_->cache().CanResumeAt(sequence_, position); };
    to = std::clamp<int64_t>(to, 0, length());
    if (!resumable(to)) to = mark_ <= to && resumable(mark_) ? mark_ : 0;
    tokens_.resize(to);
    mark_ = std::min(mark_, to);
    executor_->cache().Trim(sequence_, to, mark_, kShortRewind);
    if (assistant_) assistant_->Rewind(to);
  }

  absl::StatusOr<std::span<float>> Draft(std::span<const int32_t> ahead) override {
    return assistant_ ? assistant_->Draft(length(), ahead) : std::span<float>();
  }

 private:
  int64_t length() const { return std::ssize(tokens_); }

  absl::Status CheckInput(std::span<const int32_t> tokens) const {
    if (const int64_t total = length() + std::ssize(tokens); total > context_size()) {
      return Invalid("the input has ", total, " tokens, and the context holds ", context_size(),
                     "; shorten it or raise ", OptionName(Option::kContextSize));
    }
    return CheckTokenIds(tokens, vocab_size_);
  }

  // Appends one chunk, and returns the logits of its last `wanted` tokens.
  absl::StatusOr<std::span<const LogitsRow>> Step(const schema::EntryPoint& entry, std::span<const int32_t> tokens,
                                                  int64_t wanted, const ExtendOptions& options) {
    Batch batch = ChunkAt(length(), tokens, wanted);
    if (options.complete) options.complete(batch);
    std::ranges::fill(batch.sequences, sequence_);
    RETURN_IF_ERROR(executor_->Run(entry, batch).status());
    const std::span<const LogitsRow> logits = executor_->Logits(entry, wanted);
    for (const LogitsRow& row : logits) RETURN_IF_ERROR(CheckFinite(row.values, "logits"));
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    executor_->cache().Trim(sequence_, length(), mark_, kShortRewind);
    if (assistant_) assistant_->Follow(entry, wanted, length());
    return logits;
  }

  std::shared_ptr<Executor> executor_;
  int32_t sequence_;
  std::unique_ptr<Assistant> assistant_;  // Null for none.
  int64_t vocab_size_;
  std::vector<int32_t> tokens_;
  int64_t mark_ = 0;
};

}  // namespace

absl::StatusOr<int64_t> ContextFor(int64_t asked, const schema::Model& model) {
  const int64_t size = asked == 0 ? model.context_length() : asked;
  if (size >= 1 && size <= model.context_length()) return size;
  return Invalid("a context of ", size, " tokens is outside what this model supports; give ",
                 OptionName(Option::kContextSize), " from 1 to ", model.context_length());
}

absl::StatusOr<StepOptions> WithDefaults(const EngineOptions& options, const schema::Model& model, int64_t sequences) {
  StepOptions chosen = {.pool = options.pool,
                        .sequences = sequences,
                        .least_context = options.context_size == 0 ? kLeastDefaultContext : 0,
                        .chunk = options.chunk,
                        .devices = options.devices,
                        .adapter = options.adapter,
                        .adapter_slots = std::min(1 + options.other_adapters, kAdapterSlots),
                        .memory = options.memory};
  ASSIGN_OR_RETURN(chosen.context_size, ContextFor(options.context_size, model));
  if (chosen.chunk < 1) {
    return Invalid("a chunk of ", chosen.chunk, " tokens is too small; give ", OptionName(Option::kChunk),
                   " 1 or more");
  }
  if (chosen.pool == nullptr) {
    ASSIGN_OR_RETURN(chosen.pool, StartThreads(DefaultThreadCount()));
  }
  return chosen;
}

absl::StatusOr<std::unique_ptr<Model>> LoadModel(std::shared_ptr<const Artifact> artifact,
                                                 const EngineOptions& options) {
  ASSIGN_OR_RETURN(auto models, LoadModels(std::move(artifact), options, 1));
  return std::move(models.front());
}

absl::StatusOr<std::vector<std::unique_ptr<Model>>> LoadModels(std::shared_ptr<const Artifact> artifact,
                                                               const EngineOptions& options, int32_t count) {
  const schema::Manifest& manifest = artifact->manifest();
  const schema::Model& model = *manifest.model();
  ASSIGN_OR_RETURN(const StepOptions chosen, WithDefaults(options, model, count));
  ASSIGN_OR_RETURN(const std::shared_ptr<Executor> executor, Executor::Create(std::move(artifact), chosen));
  std::vector<std::unique_ptr<Model>> models;
  for (int32_t sequence = 0; sequence < count; ++sequence) {
    std::unique_ptr<Assistant> assistant;
    if (manifest.assistant() != nullptr) {
      ASSIGN_OR_RETURN(const schema::EntryPoint* draft, executor->FindEntry(EntryKind::Draft));
      assistant = std::make_unique<Assistant>(*executor, *draft, manifest, sequence);
    }
    models.push_back(std::make_unique<CompiledModel>(executor, sequence, std::move(assistant), model.vocab_size()));
  }
  return models;
}

bool EntryPointsAgree(const schema::Manifest& manifest) {
  nlohmann::json profile = nlohmann::json::parse(manifest.profile()->str(), nullptr, /*allow_exceptions=*/false);
  return profile.is_object() && profile["prefill"] == profile["decode"];
}

}  // namespace gemcut
