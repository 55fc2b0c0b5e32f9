#include "tests/backends/conformance/jobs/job.h"

#include <algorithm>
#include <deque>
#include <istream>
#include <ostream>

namespace gemcut::conformance {
namespace {

template <typename T>
void Put(std::ostream& out, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    out.write(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    Put(out, value.size());
    out.write(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
  }
}

template <typename T>
bool Get(std::istream& in, T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return in.read(reinterpret_cast<char*>(&value), sizeof value).good();
  } else {
    size_t size = 0;
    if (!Get(in, size)) return false;
    value.resize(size);
    return in.read(reinterpret_cast<char*>(value.data()), size * sizeof value[0]).good();
  }
}

auto FieldsOf(auto& job) {
  auto& [name, chunks, threads, skips_rows, sequences, steps] = job.schedule;
  return std::tie(job.entry, job.whole.tokens, job.whole.positions, job.whole.sequences, job.whole.wanted, job.width,
                  name, chunks, threads, skips_rows, sequences, steps);
}

absl::StatusOr<ResultRows> RunJob(Stepper* stepper, const Job& job) {
  const auto& [name, whole, width, schedule] = job;
  ASSIGN_OR_RETURN(const schema::EntryPoint* entry, stepper->FindEntry(name));
  std::map<int32_t, std::deque<int32_t>, std::greater<>> waiting;  // By sequence, the last first.
  for (const int32_t row : whole.wanted) waiting[whole.sequences[row]].push_back(row);

  ResultRows results;
  for (size_t step = 0; !waiting.empty() && step < schedule.steps; ++step) {
    Batch batch;
    std::vector<int32_t> wanted_rows;
    int room = schedule.sequences;
    for (auto& [sequence, rows] : waiting) {
      if (room-- == 0) break;
      for (int32_t left = schedule.chunks[std::min(step, schedule.chunks.size() - 1)]; left > 0 && !rows.empty();
           --left, rows.pop_front()) {
        if (!schedule.skips_rows || rows.front() % 3 != 0) {
          batch.wanted.push_back(batch.tokens.size());
          wanted_rows.push_back(rows.front());
        }
        batch.tokens.push_back(whole.tokens[rows.front()]);
        batch.positions.push_back(whole.positions[rows.front()]);
        batch.sequences.push_back(sequence);
      }
    }
    ASSIGN_OR_RETURN(const float* logits, stepper->Run(*entry, batch));
    for (size_t i = 0; i < wanted_rows.size(); ++i)
      results[wanted_rows[i]].assign(logits + i * width, logits + (i + 1) * width);
    std::erase_if(waiting, [](const auto& sequence) { return sequence.second.empty(); });
    for (const auto& [sequence, rows] : waiting) stepper->cache().Trim(sequence, whole.positions[rows.front()], 0);
  }
  for (const int32_t sequence : whole.sequences) stepper->cache().Trim(sequence, 0, 0);
  return results;
}

absl::StatusOr<std::unique_ptr<Stepper>> StepperFor(const std::shared_ptr<const Artifact>& artifact,
                                                    std::span<const Job> jobs) {
  ASSIGN_OR_RETURN(const auto pool, StartThreads(jobs.front().schedule.threads));
  StepOptions options = {pool, 0, 0};
  for (const Job& job : jobs) {
    options.sequences = std::max<int64_t>(options.sequences, std::ranges::max(job.whole.sequences) + 1);
    options.context_size = std::max<int64_t>(options.context_size, std::ranges::max(job.whole.positions) + 1);
  }
  return Stepper::Create(artifact, options);
}

}  // namespace

absl::Status RunJobs(const std::filesystem::path& path, std::span<const Job> jobs,
                     const std::function<void(ResultRows)>& take) {
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(path));
  const bool on_cpu = artifact->manifest().targets()->Get(0)->device()->str() == "cpu";
  std::unique_ptr<Stepper> stepper;
  for (const Job& job : jobs) {
    // A GPU is slow to start and to compile its shaders, so it does that once.
    if (on_cpu || stepper == nullptr) {
      ASSIGN_OR_RETURN(stepper, StepperFor(artifact, on_cpu ? std::span(&job, 1) : jobs));
    }
    ASSIGN_OR_RETURN(ResultRows rows, RunJob(stepper.get(), job));
    take(std::move(rows));
  }
  return absl::OkStatus();
}

void Write(std::ostream& out, const Job& job) {
  std::apply([&](const auto&... fields) { (Put(out, fields), ...); }, FieldsOf(job));
}

bool Read(std::istream& in, Job& job) {
  return std::apply([&](auto&... fields) { return (Get(in, fields) && ...); }, FieldsOf(job));
}

void Write(std::ostream& out, const ResultRows& rows) {
  Put(out, rows.size());
  for (const auto& [row, values] : rows) {
    Put(out, row);
    Put(out, values);
  }
}

bool Read(std::istream& in, ResultRows& rows) {
  size_t count = 0;
  if (!Get(in, count)) return false;
  for (int32_t row = 0; count > 0; --count) {
    if (!Get(in, row) || !Get(in, rows[row])) return false;
  }
  return true;
}

}  // namespace gemcut::conformance
