#include "tests/backends/conformance/jobs/rounds.h"

#include <algorithm>
#include <ostream>
#include <set>

#include "absl/strings/str_join.h"
#include "tests/backends/conformance/jobs/compare.h"

namespace gemcut::conformance {
namespace {

// What a job's steps had to choose from, and chose.
struct Choices {
  size_t most_candidates = 1;
  std::set<std::string> schedules;
};

class Checker {
 public:
  Checker(std::shared_ptr<const Artifact> artifact, std::span<const Case> cases, const RoundOptions& options,
          std::ostream& report)
      : artifact_(std::move(artifact)), cases_(cases), options_(options), report_(report) {}

  absl::Status CheckAll() {
    std::vector<std::vector<size_t>> candidates;  // The most that a kernel has, by case and job.
    for (const Case& known : cases_) candidates.emplace_back(known.jobs.size(), 1);
    for (size_t round = 0, rounds = 1; round < rounds; ++round) {
      // In new memory, so that a schedule that leaves out a result does not find the last round's.
      executor_.reset();
      for (size_t i = 0; i < cases_.size(); ++i) {
        RETURN_IF_ERROR(Check(cases_[i], round, candidates[i]));
        if (options_.all_schedules) rounds = std::max(rounds, std::ranges::max(candidates[i]));
      }
    }
    return absl::OkStatus();
  }

 private:
  // A job runs while it has a new candidate. Those that must agree bit for bit run while any of them has.
  absl::Status Check(const Case& known, size_t round, std::span<size_t> candidates) {
    size_t invariant_candidates = 0;
    for (size_t i = 0; i < known.jobs.size(); ++i) {
      if (known.jobs[i].batch_invariant) invariant_candidates = std::max(invariant_candidates, candidates[i]);
    }
    std::optional<JobResults> first;
    for (size_t i = 0; i < known.jobs.size(); ++i) {
      const Job& job = known.jobs[i];
      if (round >= (job.batch_invariant ? invariant_candidates : candidates[i])) continue;
      RETURN_IF_ERROR(Start(known, job, round));
      absl::StatusOr<JobResults> results = RunJob(*executor_, known, job);
      Report(!results.ok()                  ? std::string(results.status().message())
             : job.batch_invariant && first ? CompareBits(*results, *first)
                                            : CompareWithReference(*results, known));
      candidates[i] = std::max(candidates[i], choices_.most_candidates);
      // A GPU is slow to start and to compile its shaders, so within a round it does that again only if it may be lost.
      if (!results.ok() || executor_->gpu() == nullptr) executor_.reset();
      if (results.ok() && i == 0) first = *std::move(results);
    }
    return absl::OkStatus();
  }

  absl::Status Load(std::span<const Case> cases, int threads) {
    ASSIGN_OR_RETURN(const auto pool, StartThreads(threads));
    StepOptions options = {.pool = pool, .sequences = 0, .context_size = 0, .devices = {.list = options_.devices}};
    for (const Case& known : cases) {
      options.sequences = std::max<int64_t>(options.sequences, std::ranges::max(known.whole.sequences) + 1);
      options.context_size = std::max<int64_t>(options.context_size, std::ranges::max(known.whole.positions) + 1);
    }
    ASSIGN_OR_RETURN(executor_, Executor::Create(artifact_, options));
    return absl::OkStatus();
  }

  absl::Status Start(const Case& known, const Job& job, size_t round) {
    report_ << known.entry << ", " << job.name << (round == 0 ? "" : Cat(", with candidate ", round + 1)) << std::flush;
    const bool on_cpu = artifact_->manifest().targets()->Get(0)->device()->str() == "cpu";
    if (executor_ == nullptr) RETURN_IF_ERROR(Load(on_cpu ? std::span(&known, 1) : cases_, job.threads));
    choices_ = {};
    if (on_cpu) return absl::OkStatus();
    executor_->gpu()->Choose([this, round](const schema::Kernel& kernel, auto candidates) {
      const schema::Variant* chosen = candidates[round < candidates.size() ? round : 0];
      choices_.most_candidates = std::max(choices_.most_candidates, candidates.size());
      choices_.schedules.insert(Cat(kernel.name()->str(), " as ", flatbuffers::GetString(chosen->schedule()),
                                    chosen->max_rows() == 0 ? "" : Cat(" up to ", chosen->max_rows(), " rows")));
      return chosen;
    });
    return absl::OkStatus();
  }

  void Report(const std::string& wrong) {
    if (wrong.empty()) {
      report_ << kPassed;
    } else {
      report_ << ": " << wrong;
      if (!choices_.schedules.empty()) report_ << "; it ran " << absl::StrJoin(choices_.schedules, ", ");
    }
    report_ << '\n' << std::flush;
  }

  std::shared_ptr<const Artifact> artifact_;
  std::span<const Case> cases_;
  const RoundOptions& options_;
  std::ostream& report_;
  Choices choices_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace

absl::Status CheckCases(const std::filesystem::path& artifact, std::span<const Case> cases, const RoundOptions& options,
                        std::ostream& report) {
  ASSIGN_OR_RETURN(auto opened, Artifact::Open(artifact));
  return Checker(std::move(opened), cases, options, report).CheckAll();
}

}  // namespace gemcut::conformance
