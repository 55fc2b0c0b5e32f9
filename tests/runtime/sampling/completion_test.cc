#include "runtime/sampling/completion.h"

#include "tests/support/scripted_model.h"

namespace gemcut {
namespace {

TEST(Completion, LogprobsAreThoseOfTheLogitsBeforeAnyChange) {
  constexpr int32_t kLetter = kFirstByte + 'a';
  std::vector<float> original(kVocabulary, -50);
  original[kLetter] = 2;
  original[kLetter + 1] = 1;
  const CompletionOptions changes[] = {{},
                                       {.sampling = {.suppressed_ids = {kLetter}}},
                                       {.sampling = {.biases = {{kLetter, -3.0F}}}},
                                       {.sampling = {.repeat_penalty = 4}},
                                       {.sampling = {.presence_penalty = 0.5}},
                                       {.sampling = {.frequency_penalty = 0.5}},
                                       {.min_tokens = 9, .stop_ids = {kLetter}}};
  for (CompletionOptions options : changes) {
    options.logprobs = 2;
    Completion completion(ByteTokenizer(), {{kLetter}}, options, 16);
    for (int step = 0; step < 2; ++step) {
      std::vector<float> logits = original;
      EXPECT_OK(completion.Sample({logits}));
      EXPECT_THAT(completion.Take().logprobs,
                  testing::ElementsAre(LogprobsOf(original, completion.tokens().back(), 2)));
    }
  }
}

}  // namespace
}  // namespace gemcut
