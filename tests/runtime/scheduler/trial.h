// A scheduler over a HashModel, which checks each reply against the one written alone and without pages.
#pragma once

#include <list>
#include <random>

#include "runtime/scheduler/scheduler.h"
#include "runtime/speculative/lookup_drafter.h"
#include "tests/runtime/scheduler/hash_model.h"

namespace gemcut {

using Ids = std::vector<int32_t>;

// The same seed gives the same start.
inline Ids Letters(int64_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Ids ids(count);
  for (int32_t& id : ids) id = kFirstByte + 'a' + static_cast<int32_t>(random() % 26);
  return ids;
}

inline Ids operator+(Ids first, const Ids& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Asked {
  Ids prompt;
  CompletionOptions options;
  Ids embedded = prompt;  // With what HashModel makes of any soft tokens.
  bool is_cancelled = false;
  Delta reply = {};
  std::vector<double> times = {};  // Of each delta.
  std::optional<absl::StatusOr<Outcome>> end = {};

  int64_t cached() const { return Must(*end).cached_tokens; }
  Ids whole() const { return prompt + ByteIds(reply.text); }
};

class Trial {
 public:
  explicit Trial(const HashShape& shape = {}, bool speculates = false, double pace = 0.3,
                 MaskThreads::Compute compute_mask = &TokenMask::Compute)
      : model(shape) {
    const auto clock = [this] { return model.seconds; };
    const auto lookup = [clock](int32_t) {
      return std::make_unique<Speculator>(std::make_unique<LookupDrafter>(), clock);
    };
    scheduler.emplace(model, SchedulerOptions{.prefix_caching = shape.caching,
                                              .speculator = speculates ? SpeculatorMaker(lookup) : nullptr,
                                              .pace = pace,
                                              .clock = clock,
                                              .compute_mask = std::move(compute_mask)});
  }

  Asked& Ask(Ids prompt, int64_t max_tokens, float temperature = 0, bool reuses_prefix = true) {
    const SamplingOptions sampling = {.temperature = temperature, .top_k = 4, .seed = asked.size()};
    Asked& one = asked.emplace_back(
        Asked{std::move(prompt), {.sampling = sampling, .max_tokens = max_tokens, .rules = rules, .logprobs = 0}});
    const auto on_delta = [this, &one](Delta delta) {
      one.reply.Append(std::move(delta));
      one.times.push_back(model.seconds);
    };
    const auto on_end = [this, &one](absl::StatusOr<Outcome> end) {
      EXPECT_FALSE(one.end);
      one.end = std::move(end);
      Check(one);
    };
    TokenPrompt whole = extras;
    whole.tokens = one.prompt;
    scheduler->Add({.completion = {ByteTokenizer(), whole, one.options, HashModel::kContext},
                    .max_cached_tokens = reuses_prefix ? kUnlimited : 0,
                    .owner = owner,
                    .is_cancelled = [&one] { return one.is_cancelled; },
                    .on_delta = on_delta,
                    .on_end = on_end});
    return one;
  }

  void Step() { ASSERT_OK(scheduler->Step()); }

  void Finish() {
    for (int steps = 0; !scheduler->is_idle(); ++steps) {
      ASSERT_LT(steps, 100'000);
      Step();
    }
  }

  Asked& Answer(Ids prompt, int64_t max_tokens) {
    Asked& one = Ask(std::move(prompt), max_tokens);
    Finish();
    return one;
  }

  // Of the jobs asked for from now on.
  Owner owner;
  TokenPrompt extras;  // All but the tokens.
  std::optional<grammar::Rules> rules;

  HashModel model;
  std::optional<Scheduler> scheduler;
  std::list<Asked> asked;

 private:
  // One that failed must be right as far as it got.
  void Check(const Asked& one) const {
    Completion alone(ByteTokenizer(), {one.embedded}, one.options, HashModel::kContext);
    alone.ComputeMask();
    while (!alone.finish() && (one.end->ok() || alone.reply_size() < std::ssize(one.reply.logprobs))) {
      std::vector<float> logits = model.Expected(alone.tokens(), alone.prompt_size());
      ASSERT_OK(alone.Sample({logits}));
      alone.ComputeMask();
    }
    const Delta expected = alone.Take();
    EXPECT_EQ(one.reply.text, expected.text);
    EXPECT_TRUE(one.reply.logprobs == expected.logprobs);
  }
};

}  // namespace gemcut
