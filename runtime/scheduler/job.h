// A reply that a scheduler is to write.
#pragma once

#include <functional>

#include "runtime/sampling/completion.h"
#include "runtime/scheduler/mask_threads.h"

namespace gemcut {

struct Outcome {
  Finish finish;
  int64_t cached_tokens;  // The part of the prompt that needed no work.
  int64_t reply_tokens, thought_tokens;
};

// Whom a job is for.
struct Owner {
  std::string tenant = {};
  std::string salt = {};  // Jobs share cached prefixes only if both their tenants and their salts are equal.
  int64_t request = 0;    // The same for the choices of one request.

  std::string cache_scope() const { return Cat(tenant.size(), ":", tenant, salt); }
};

// The functions are called on the scheduler's thread, and must neither block nor throw.
struct Job {
  Completion completion;
  bool reuses_prefix = true;
  std::function<bool()> is_gone;  // Asked before each step.
  std::function<void(Delta)> on_delta;
  std::function<void(absl::StatusOr<Outcome>)> on_end;  // Called once, last. Cancelled if it was gone.
  std::function<void(int64_t done, int64_t total)> on_prompt = [](int64_t, int64_t) {};  // After a step that read some.
  Owner owner = {};
};

// A job, and how far the model has got with it.
struct Task {
  static constexpr int32_t kWaiting = -1;

  Job job;
  std::string scope = job.owner.cache_scope();
  int64_t number = 0;  // In the order of arrival.
  int32_t sequence = kWaiting;
  int64_t length = 0;                  // The tokens whose keys it has.
  std::optional<int64_t> cached = {};  // At its first admission.
  int64_t branch = 0;                  // Where it parts from the sequences before it.
  int64_t last_step = 0;
  bool must_not_guess = false;
  std::shared_ptr<MaskThreads::Work> mask_work = {};  // If it has rules, from its first admission.
  bool has_quick_masks = true;                        // So that a step may wait for one.

  std::span<const int32_t> tokens() const { return job.completion.tokens(); }
  int64_t prompt_size() const { return job.completion.prompt_size(); }
  bool awaits_mask() const { return job.completion.pending_mask() != nullptr; }
  int64_t unread() const { return std::ssize(tokens()) - length; }
  // Otherwise it is reading its prompt, or its own reply again after it was set aside.
  bool is_decoding() const { return length >= prompt_size() && unread() == 1; }
};

}  // namespace gemcut
