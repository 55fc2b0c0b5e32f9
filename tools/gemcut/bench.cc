// gemcut bench: times prefill and decode as llama-bench does, on random tokens and without sampling.
#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_format.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/platform/system.h"
#include "runtime/sampling/sampler.h"
#include "runtime/scheduler/compiled_batch_model.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

struct Test {
  EntryKind entry;
  int64_t tokens;  // Of each sequence.
  int64_t depth;   // Tokens in the context before the timed ones.
  int threads;
  int sequences;
  std::vector<double> seconds;  // One for each repeat.
  CacheBytes cache = {};
  Placement placement = {};

  std::string name() const {
    return Cat(entry == EntryKind::Prefill ? "pp" : "tg", tokens, sequences > 1 ? Cat(" x", sequences) : "",
               depth > 0 ? Cat(" @ d", depth) : "");
  }
  std::vector<double> speeds() const {
    std::vector<double> speeds = seconds;
    for (double& value : speeds) value = static_cast<double>(tokens * sequences) / value;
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
    const int threads = ThreadsOrDefault(given);
    for (const int depth : options.depths) {
      for (const int tokens : options.prompt_tokens)
        tests.push_back({EntryKind::Prefill, tokens, depth, threads, 1, {}});
      for (const int sequences : options.sequences) {
        for (const int tokens : options.generated_tokens) {
          tests.push_back({EntryKind::Decode, tokens, depth, threads, sequences, {}});
        }
      }
    }
  }
  std::erase_if(tests, [](const Test& test) { return test.tokens == 0; });
  return tests;
}

bool CanShareContext(const Test& a, const Test& b) {
  return a.depth > 0 && a.depth == b.depth && a.threads == b.threads && a.sequences == b.sequences;
}

// Times jobs of random tokens that continue one context for each sequence, which stays in the prefix cache.
class Workload {
 public:
  Workload(BatchModel& model, int64_t depth)
      : traits_(model.traits()), scheduler_(model, {.prefix_caching = PrefixCaching::kLatest}), depth_(depth) {
    for (int32_t sequence = 0; sequence < traits_.sequences; ++sequence) {
      contexts_.push_back({.tokens = RandomTokens(depth), .salt = Cat(sequence)});
    }
  }

  absl::Status FillContexts() {
    if (depth_ == 0) return absl::OkStatus();
    for (const TokenPrompt& context : contexts_) {
      Add(context, {}, /*cached=*/0);
      RETURN_IF_ERROR(RunJobs());
    }
    return absl::OkStatus();
  }

  // Prefill computes the last token's logits, and decode those of every token.
  absl::StatusOr<double> Time(EntryKind entry, int64_t count) {
    for (TokenPrompt prompt : contexts_) {
      std::vector<int32_t> tokens = RandomTokens(count);
      if (entry == EntryKind::Prefill) std::ranges::copy(std::exchange(tokens, {}), std::back_inserter(prompt.tokens));
      Add(std::move(prompt), std::move(tokens), /*cached=*/depth_);
    }
    const Stopwatch stopwatch;
    RETURN_IF_ERROR(RunJobs());
    return stopwatch.seconds();
  }

 private:
  // The tokens differ between sequences, or they would all choose the same experts.
  std::vector<int32_t> RandomTokens(int64_t count) {
    ++seed_;
    std::vector<int32_t> ids(count);
    for (int64_t i = 0; i < count; ++i) {
      ids[i] = static_cast<int32_t>(RandomFraction(seed_, i) * static_cast<double>(traits_.vocab_size));
    }
    return ids;
  }

  void Add(TokenPrompt prompt, std::vector<int32_t> decoded, int64_t cached) {
    const auto on_end = [this, cached](const absl::StatusOr<Outcome>& end) {
      GEMCUT_CHECK(!end.ok() || end->cached_tokens == cached);  // Otherwise the time would be that of other work.
      failure_.Update(end.status());
    };
    scheduler_.Add({.completion = {std::move(prompt), std::move(decoded), kBenchTopK},
                    .max_cached_tokens = cached,
                    .resume_point = depth_,
                    .on_end = on_end});
  }

  absl::Status RunJobs() {
    while (!scheduler_.is_idle() && failure_.ok()) RETURN_IF_ERROR(scheduler_.Step());
    return failure_;
  }

  BatchModel::Traits traits_;
  Scheduler scheduler_;
  int64_t depth_;
  std::vector<TokenPrompt> contexts_;
  uint64_t seed_ = 0;
  absl::Status failure_;
};

absl::Status Measure(Workload& workload, const BenchOptions& options, Test& test) {
  ProgressBar bar(test.name());
  if (!options.no_warmup) {
    RETURN_IF_ERROR(workload.Time(test.entry, test.entry == EntryKind::Prefill ? test.tokens : 1).status());
  }
  for (int repeat = 0; repeat < options.repeats; ++repeat) {
    bar.Update(repeat, options.repeats);
    ASSIGN_OR_RETURN(test.seconds.emplace_back(), workload.Time(test.entry, test.tokens));
  }
  return absl::OkStatus();
}

// Fills the context once. The shortest test runs first, so that none is charged for a longer one's keys and values.
absl::Status MeasureInOneContext(const std::shared_ptr<const Artifact>& artifact, const BenchOptions& options,
                                 std::span<Test> tests) {
  std::multimap<int64_t, Test*> by_length;
  for (Test& test : tests) by_length.emplace(test.tokens, &test);
  const Test& longest = *by_length.rbegin()->second;
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, options.model,
                                                           {.threads = longest.threads,
                                                            .context_size = longest.depth + longest.tokens,
                                                            .chunk = options.chunk}));
  ASSIGN_OR_RETURN(const auto model, LoadBatchModel(artifact, engine, longest.sequences, /*pool_bytes=*/std::nullopt));
  Workload workload(*model, longest.depth);
  RETURN_IF_ERROR(workload.FillContexts());
  for (const auto& [tokens, test] : by_length) {
    RETURN_IF_ERROR(Measure(workload, options, *test));
    test->cache = model->cache_bytes();
    test->placement = model->placement();
  }
  return absl::OkStatus();
}

std::string MarkdownRow(const Artifact& artifact, const Test& test) {
  const std::string name =
      Cat(artifact.manifest().model()->name()->str(), artifact.manifest().random_weights() ? " (random weights)" : "");
  return absl::StrFormat("| %-30s | %9s | %9s | %7d | %15s | %10.2f ± %7.2f |\n", Printable(name),
                         FormatBytes(SizeWithWeights(artifact)), FormatBytes(test.cache.global + test.cache.sliding),
                         test.threads, test.name(), Mean(test.speeds()), StandardDeviation(test.speeds()));
}

nlohmann::json DescribeTarget(const Placement& placement) {
  const schema::Target& target = *placement.target;
  uint64_t parameters = 0;
  std::map<schema::Access, uint64_t> bytes;
  for (const schema::Weight* weight : *target.weights()) {
    parameters += weight->elements();
    bytes[weight->access()] += weight->size();
  }
  return {{"target", target.name()->str()},
          {"device", placement.device},
          {"gpu_info", placement.gpu},
          {"model_n_params", parameters},
          {"dense_weight_bytes", bytes[schema::Access::Whole]},
          {"expert_weight_bytes", bytes[schema::Access::SomeExperts]}};
}

// The names are llama-bench's, so that one script reads both.
absl::Status PrintJson(const Artifact& artifact, const BenchOptions& options, const std::vector<Test>& tests) {
  nlohmann::json results = nlohmann::json::array();
  for (const Test& test : tests) {
    std::vector<int64_t> nanoseconds(test.seconds.size());
    std::ranges::transform(test.seconds, nanoseconds.begin(), [](double s) { return std::llround(s * 1e9); });
    nlohmann::json& result = results.emplace_back(DescribeTarget(test.placement));
    result["model_filename"] = options.model.name;
    result["model_type"] = artifact.manifest().model()->name()->str();
    result["model_size"] = SizeWithWeights(artifact);
    result["random_weights"] = artifact.manifest().random_weights();
    result["n_threads"] = test.threads;
    result["n_ubatch"] = options.chunk;
    result["n_prompt"] = test.entry == EntryKind::Prefill ? test.tokens : 0;
    result["n_gen"] = test.entry == EntryKind::Decode ? test.tokens : 0;
    result["n_depth"] = test.depth;
    result["n_sequences"] = test.sequences;
    result["kv_global_bytes"] = test.cache.global;
    result["kv_sliding_bytes"] = test.cache.sliding;
    result["avg_ns"] = std::llround(Mean(test.seconds) * 1e9);
    result["stddev_ns"] = std::llround(StandardDeviation(test.seconds) * 1e9);
    result["avg_ts"] = Mean(test.speeds());
    result["stddev_ts"] = StandardDeviation(test.speeds());
    result["samples_ns"] = nanoseconds;
    result["samples_ts"] = test.speeds();
  }
  return Print(results.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace

absl::Status Bench(const BenchOptions& options) {
  std::vector<Test> tests = Plan(options);
  if (tests.empty()) return UsageError("-p and -n are both 0, which leaves nothing to time; raise one of them");
  EngineFlags largest = {.chunk = options.chunk};
  for (const Test& test : tests)
    largest.context_size = std::max(largest.context_size, test.sequences * (test.depth + test.tokens));
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(options.model));
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kGenerator, path, options.model, largest));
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
  for (auto first = tests.begin(); first != tests.end();) {
    const auto end = std::find_if(first + 1, tests.end(), [&](const Test& t) { return !CanShareContext(*first, t); });
    RETURN_IF_ERROR(MeasureInOneContext(artifact, options, {first, end}));
    for (; first != end; ++first) {
      if (markdown) RETURN_IF_ERROR(Print(MarkdownRow(*artifact, *first)));
    }
  }
  return markdown ? absl::OkStatus() : PrintJson(*artifact, options, tests);
}

}  // namespace gemcut::cli
