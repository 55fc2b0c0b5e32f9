// Times sampling and logprobs over a vocabulary of Gemma's size, and prints a table of median microseconds.
#include <algorithm>
#include <cmath>
#include <ctime>
#include <functional>
#include <iostream>
#include <numbers>

#include "absl/strings/str_format.h"
#include "runtime/sampling/logprobs.h"
#include "runtime/sampling/sampler.h"

namespace gemcut {
namespace {

constexpr int32_t kVocabulary = 262144;
constexpr int kRuns = 31;

// Normally distributed logits, with 20 more that fall from `peak` in steps of 0.5.
std::vector<float> Logits(double deviation, double peak) {
  std::vector<float> logits(kVocabulary);
  for (int32_t id = 0; id < kVocabulary; ++id) {
    const double radius = std::sqrt(-2 * std::log(1 - RandomFraction(1, id)));
    logits[id] = static_cast<float>(deviation * radius * std::cos(2 * std::numbers::pi * RandomFraction(2, id)));
  }
  for (int rank = 0; rank < 20; ++rank) {
    logits[static_cast<size_t>(kVocabulary * RandomFraction(3, rank))] = static_cast<float>(peak - 0.5 * rank);
  }
  return logits;
}

double ThreadMicroseconds() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e6 * static_cast<double>(now.tv_sec) + 1e-3 * static_cast<double>(now.tv_nsec);
}

// Gives a token. The history's length chooses the random number.
using Work = std::function<int32_t(std::span<float> logits, std::span<const int32_t> history)>;

// The sum of the tokens shows whether two builds drew the same.
void PrintRow(std::string_view name, std::span<std::vector<float>> rows, const Work& work) {
  std::cout << "| " << name;
  int64_t token_sum = 0;
  for (std::vector<float>& logits : rows) {
    std::vector<int32_t> history;
    std::vector<double> times;
    for (int run = 0; run < kRuns; ++run) {
      const double start = ThreadMicroseconds();
      const int32_t token = work(logits, history);
      times.push_back(ThreadMicroseconds() - start);
      history.push_back(token);
      token_sum += token;
    }
    std::ranges::sort(times);
    std::cout << absl::StrFormat(" | %.0f", times[kRuns / 2]);
  }
  std::cout << " | " << token_sum << " |\n";
}

void PrintTable() {
  // The 20 hold nearly all of the probability, about half of it, and nearly none.
  std::vector<float> rows[] = {Logits(3, 24), Logits(3, 16), Logits(1, 0)};
  std::cout << "| Microseconds | Peaked | Long tail | Flat | Sum of tokens |\n| --- | --- | --- | --- | --- |\n";
  const std::pair<const char*, SamplingOptions> samplings[] = {{"Temperature 0.8", {.temperature = 0.8F}},
                                                               {"Top-p 0.95", {.top_p = 0.95F}},
                                                               {"Min-p 0.05", {.min_p = 0.05F}},
                                                               {"Top-k 64, top-p 0.95", {.top_k = 64, .top_p = 0.95F}},
                                                               {"Greedy", {.temperature = 0}}};
  for (const auto& [name, options] : samplings) {
    Sampler sampler(options);
    PrintRow(name, rows, [&](std::span<float> logits, auto history) { return sampler.Sample({logits}, history, 0); });
  }
  for (const int alternatives : {0, 20}) {
    PrintRow(absl::StrFormat("Logprobs, %d alternatives", alternatives), rows, [&](std::span<float> logits, auto) {
      const Logprobs logprobs = LogprobsOf(logits, 0, alternatives);
      return logprobs.likeliest.empty() ? logprobs.chosen.id : logprobs.likeliest.back().id;
    });
  }
}

}  // namespace
}  // namespace gemcut

int main() { gemcut::PrintTable(); }
