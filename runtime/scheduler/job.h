// A reply that a scheduler is to generate, and the events that it reports.
#pragma once

#include <functional>

#include "runtime/kv/prefix_cache.h"
#include "runtime/sampling/completion.h"
#include "runtime/scheduler/batch_model.h"
#include "runtime/scheduler/mask_threads.h"
#include "runtime/scheduler/tower_thread.h"

namespace gemcut {

// Counts the tokens of a prompt. `done` includes the cached ones.
struct PrefillProgress {
  int64_t cached, done, total;
};

struct Outcome {
  Finish finish;
  int64_t cached_tokens;                 // The part of the prompt that came from the prefix cache.
  int64_t reply_tokens, thought_tokens;  // A stop id counts as part of the reply.
  int64_t accepted_drafts;               // The reply's tokens that needed no step of their own.
  bool ended_in_thought;
  std::string stop_string = {};  // If one ended the reply.
};

struct Owner {
  std::string tenant = {};  // Tenants take turns, and share no cached prefixes.
  int64_t request = 0;      // The same for all the choices of one request.
};

// The callbacks run inside Scheduler::Step, so one that blocks delays every job. They must not throw.
struct Job {
  Completion completion;
  // How much of the prompt may come from the prefix cache. That has no logits, so it is 0 to score the prompt.
  int64_t max_cached_tokens = kUnlimited;
  // Where the next prompt is expected to diverge from this one. The cache keeps the sliding window that ends there.
  int64_t resume_point = completion.prompt_before_thought();
  bool keeps_cancelled_reply = false;  // Whether cancellation ends it with Finish::kCancelled, and not with an error.
  Owner owner = {};
  std::shared_ptr<const Adapter> adapter = {};  // Null for the model's own. The prompt must have its digest.

  std::function<bool()> is_cancelled = [] { return false; };  // Polled before each step.
  std::function<void(PrefillProgress)> on_prefill = [](PrefillProgress) {};
  std::function<void(Delta)> on_delta = [](const Delta&) {};
  std::function<void(absl::StatusOr<Outcome>)> on_end;  // Called once, last.
};

// A job, and how far the model has got with it.
struct Task {
  static constexpr int32_t kWaiting = -1;

  Job job;
  std::string scope = CacheScope(job.owner.tenant, job.completion.sequence());
  int64_t number = 0;  // In the order of arrival.
  bool is_validated = false;
  int32_t sequence = kWaiting;
  int32_t adapter_slot = 0;
  int64_t length = 0;                  // The tokens whose keys and values it holds.
  PrefixCache::Match match = {};       // At its last admission.
  std::optional<int64_t> cached = {};  // At its first admission.
  int64_t last_step = 0, accepted_drafts = 0;
  bool must_not_draft = false;                        // In its next step.
  std::shared_ptr<MaskThreads::Work> mask_work = {};  // For constrained decoding, from its first admission.
  bool has_quick_masks = true;                        // If its masks have been slow, steps skip it and do not wait.
  // Of the last medium that it reached, until it is past `soft_end`. Preemption does not waste them.
  std::shared_ptr<const TowerThread::Encoding> soft_tokens = {};
  int64_t soft_end = 0;
  bool awaits_tower = false;
  SlowStep slow_step = {};  // Of the unsplittable span that it is at, once that has begun.

  // The prompt, with the reply so far appended to its tokens.
  const TokenPrompt& input() const { return job.completion.sequence(); }
  std::span<const int32_t> tokens() const { return input().tokens; }
  int64_t prompt_size() const { return job.completion.prompt_size(); }
  bool awaits_mask() const { return job.completion.pending_mask() != nullptr; }
  int64_t uncomputed() const { return std::ssize(tokens()) - length; }
  // A task that is not decoding is prefilling: its prompt, or after preemption its own reply too.
  bool is_decoding() const { return length >= prompt_size() && uncomputed() == 1; }
};

}  // namespace gemcut
