// gemcut bench: times prefill and decode as llama-bench does, on random tokens and without sampling.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_format.h"
#include "runtime/engine/sampler.h"
#include "runtime/platform/cores.h"
#include "runtime/platform/stopwatch.h"
#include "tools/cli/console.h"
#include "tools/cli/model_source.h"
#include "tools/cli/verbs.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

struct Test {
  Entry entry;
  int64_t tokens;
  int64_t depth;  // Tokens in the context before the timed ones.
  int threads;
  std::vector<double> seconds;  // One for each repeat.
  CacheBytes cache = {};

  std::string name() const {
    return Cat(entry == Entry::kPrefill ? "pp" : "tg", tokens, depth > 0 ? Cat(" @ d", depth) : "");
  }
  std::vector<double> speeds() const {
    std::vector<double> speeds = seconds;
    for (double& value : speeds) value = static_cast<double>(tokens) / value;
    return speeds;
  }
};

double Mean(const std::vector<double>& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double StandardDeviation(const std::vector<double>& samples) {
  const double mean = Mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return samples.size() < 2 ? 0 : std::sqrt(squares / static_cast<double>(samples.size() - 1));
}

std::vector<Test> Plan(const BenchOptions& options) {
  std::vector<Test> tests;
  for (const int given : options.threads) {
    const int threads = given == 0 ? DefaultThreadCount() : given;
    for (const int depth : options.depths) {
      for (const int tokens : options.prompt_tokens) tests.push_back({Entry::kPrefill, tokens, depth, threads, {}});
      for (const int tokens : options.generated_tokens) tests.push_back({Entry::kDecode, tokens, depth, threads, {}});
    }
  }
  std::erase_if(tests, [](const Test& test) { return test.tokens == 0; });
  return tests;
}

// Prefill wants the last token's logits, and decode each token's.
absl::Status AppendRandomTokens(Model& model, Entry entry, int64_t count, uint64_t seed) {
  std::vector<int32_t> ids(count);
  for (int64_t i = 0; i < count; ++i) {
    ids[i] = static_cast<int32_t>(RandomFraction(seed, i) * static_cast<double>(model.vocab_size()));
  }
  const ExtendOptions step = {.entry = entry, .sink = [](int64_t, std::span<float>) { return absl::OkStatus(); }};
  const int64_t stride = entry == Entry::kPrefill ? count : 1;
  for (int64_t i = 0; i < count; i += stride) RETURN_IF_ERROR(model.Extend(std::span(ids).subspan(i, stride), step));
  return absl::OkStatus();
}

absl::Status Measure(const std::shared_ptr<const Artifact>& artifact, const BenchOptions& options, Test& test) {
  ASSIGN_OR_RETURN(const auto model, Load(artifact, {test.threads, test.depth + test.tokens, options.chunk}));
  ProgressBar bar(test.name());
  uint64_t seed = 0;
  const int64_t warm_up = test.entry == Entry::kPrefill ? test.tokens : 1;
  RETURN_IF_ERROR(AppendRandomTokens(*model, test.entry, warm_up, ++seed));
  model->Rewind(0);
  for (int repeat = 0; repeat < options.repeats; ++repeat) {
    bar.Update(repeat, options.repeats);
    model->Rewind(test.depth);
    RETURN_IF_ERROR(AppendRandomTokens(*model, Entry::kPrefill, test.depth - std::ssize(model->tokens()), ++seed));
    model->Mark();
    const Stopwatch stopwatch;
    RETURN_IF_ERROR(AppendRandomTokens(*model, test.entry, test.tokens, ++seed));
    test.seconds.push_back(stopwatch.seconds());
  }
  test.cache = model->cache_bytes();
  return absl::OkStatus();
}

std::string MarkdownRow(const Artifact& artifact, const Test& test) {
  return absl::StrFormat("| %-30s | %9s | %9s | %7d | %15s | %10.2f ± %7.2f |\n",
                         Printable(artifact.manifest().model()->name()->str()), FormatBytes(artifact.size()),
                         FormatBytes(test.cache.global + test.cache.sliding), test.threads, test.name(),
                         Mean(test.speeds()), StandardDeviation(test.speeds()));
}

// The names are llama-bench's, so that one script reads both.
std::string Json(const Artifact& artifact, const BenchOptions& options, const std::vector<Test>& tests) {
  nlohmann::json results = nlohmann::json::array();
  for (const Test& test : tests) {
    std::vector<int64_t> nanoseconds(test.seconds.size());
    std::ranges::transform(test.seconds, nanoseconds.begin(), [](double s) { return std::llround(s * 1e9); });
    nlohmann::json& result = results.emplace_back();
    result["model_filename"] = options.model.name;
    result["model_type"] = artifact.manifest().model()->name()->str();
    result["model_size"] = artifact.size();
    result["n_threads"] = test.threads;
    result["n_ubatch"] = options.chunk;
    result["n_prompt"] = test.entry == Entry::kPrefill ? test.tokens : 0;
    result["n_gen"] = test.entry == Entry::kDecode ? test.tokens : 0;
    result["n_depth"] = test.depth;
    result["kv_global_bytes"] = test.cache.global;
    result["kv_sliding_bytes"] = test.cache.sliding;
    result["avg_ns"] = std::llround(Mean(test.seconds) * 1e9);
    result["stddev_ns"] = std::llround(StandardDeviation(test.seconds) * 1e9);
    result["avg_ts"] = Mean(test.speeds());
    result["stddev_ts"] = StandardDeviation(test.speeds());
    result["samples_ns"] = nanoseconds;
    result["samples_ts"] = test.speeds();
  }
  return results.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

absl::Status Bench(const BenchOptions& options) {
  std::vector<Test> tests = Plan(options);
  if (tests.empty()) return UsageError("-p and -n are both 0, which leaves nothing to time; raise one of them");
  ASSIGN_OR_RETURN(const auto artifact, OpenGenerator(options.model));
  for (const Test& test : tests) {
    if (const int64_t context = artifact->manifest().model()->context_length(); test.depth + test.tokens > context) {
      return Invalid(test.name(), " needs ", test.depth + test.tokens, " tokens, and the model's context holds ",
                     context, "; lower -p, -n or -d");
    }
  }

  const bool markdown = options.format == "md";
  if (markdown) {
    RETURN_IF_ERROR(
        Print("| model                          |      size |        KV | threads |            test |                  "
              "t/s |\n"
              "| ------------------------------ | --------: | --------: | ------: | --------------: | "
              "-------------------: |\n"));
  }
  for (Test& test : tests) {
    RETURN_IF_ERROR(Measure(artifact, options, test));
    if (markdown) RETURN_IF_ERROR(Print(MarkdownRow(*artifact, test)));
  }
  return markdown ? absl::OkStatus() : Print(Json(*artifact, options, tests));
}

}  // namespace gemcut::cli
