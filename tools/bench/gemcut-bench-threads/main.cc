// gemcut-bench-threads: simulates how well a model's steps would use more cores than this machine has.
#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "tools/bench/gemcut-bench-threads/tables.h"

namespace gemcut::bench {
namespace {

struct Options {
  std::string artifact;
  StepChoice steps;
  std::vector<std::string> cores = {"8", "16", "64", "8+8"};
  std::vector<std::string> dispatches = {"16"};
  double slow_speed = 0.5;
  PoolCosts microseconds = {.claim = 0.03, .steal = 0.3, .barrier = 1};
};

// Reads FAST or FAST+SLOW. The caller's thread is on a fast core.
absl::StatusOr<Machine> ParseMachine(const std::string& text, double slow_speed) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('+', 1));
  int fast = 0, slow = 0;
  const bool is_read =
      absl::SimpleAtoi(parts.first, &fast) && (parts.first == text || absl::SimpleAtoi(parts.second, &slow));
  if (!is_read || fast < 1 || slow < 0 || slow > kMaxThreads - fast) {
    return Invalid("cannot simulate \"", text,
                   "\" cores; give a count such as 16, or fast and slow ones such as 8+8, up to ", kMaxThreads,
                   " in all");
  }
  Machine machine = {slow == 0 ? Cat(fast) : Cat(fast, " and ", slow, " at ", slow_speed, " of their speed"),
                     std::vector<double>(fast, 1)};
  machine.speeds.resize(fast + slow, slow_speed);
  return machine;
}

absl::StatusOr<std::vector<Machine>> ParseMachines(const std::vector<std::string>& texts, double slow_speed) {
  std::vector<Machine> machines;
  for (const std::string& text : texts) {
    ASSIGN_OR_RETURN(machines.emplace_back(), ParseMachine(text, slow_speed));
  }
  return machines;
}

absl::Status PrintTables(const Options& options) {
  ASSIGN_OR_RETURN(std::vector<Machine> compared, ParseMachines(options.cores, options.slow_speed));
  ASSIGN_OR_RETURN(std::vector<Machine> detailed, ParseMachines(options.dispatches, options.slow_speed));
  const auto [claim, steal, barrier] = options.microseconds;
  if (std::isnan(claim + steal + barrier + options.slow_speed))
    return Invalid("a cost or a speed is NaN; give a number");
  if (std::error_code ignored; std::filesystem::is_directory(options.artifact, ignored)) {
    return Invalid(options.artifact, " is a folder; name the file that `gemcut compile` makes of it");
  }
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(options.artifact));
  RETURN_IF_ERROR(ChooseCpuTarget(*artifact).status());
  std::map<int, std::vector<StepTimes>> measured;  // By the number of threads.
  for (std::vector<Machine>* machines : {&compared, &detailed}) {
    for (Machine& machine : *machines) {
      const int threads = static_cast<int>(machine.speeds.size());
      if (!measured.contains(threads)) {
        ASSIGN_OR_RETURN(measured[threads], MeasureItems(artifact, threads, options.steps));
      }
      machine.steps = measured[threads];
    }
  }

  const PoolCosts costs = {1e-6 * claim, 1e-6 * steal, 1e-6 * barrier};
  std::string text = Cat(Preamble(options.steps, costs), "\n", EfficiencyTable(compared, costs));
  for (const Machine& machine : detailed) {
    for (const StepTimes& step : machine.steps) text += Cat("\n", DispatchTable(machine, step, costs));
  }
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) return FileError("write", "the output", errno);
  return absl::OkStatus();
}

void Describe(CLI::App& app, Options& o) {
  app.option_defaults()->always_capture_default();
  const auto count = [&](const char* name, auto& value, int least, int most, const char* help) {
    app.add_option(name, value, help)->check(CLI::Range(least, most).description(""));
  };
  const auto list = [&](const char* name, std::vector<std::string>& value, const char* help) {
    app.add_option(name, value, help)->delimiter(',')->allow_extra_args(false);
  };
  const auto cost = [&](const char* name, double& value, const char* help) {
    app.add_option(name, value, help)->check(CLI::Range(0.0, 1e6).description(""));
  };
  app.add_option("ARTIFACT", o.artifact, "A .gemcut file for this CPU, whose weights may be random")->required();
  list("--cores", o.cores, "Machines to simulate: a count of cores, or FAST+SLOW");
  list("--dispatches", o.dispatches, "Machines whose dispatches are listed");
  app.add_option("--slow-speed", o.slow_speed, "A slow core's speed, where a fast one's is 1")
      ->check(CLI::Range(0.01, 1.0).description(""));
  count("-d,--depth", o.steps.depth, 0, 1 << 24, "Tokens in the context of each decode");
  count("--sequences", o.steps.sequences, 2, 256, "Sequences in the second decode");
  count("-p,--prompt", o.steps.prompt, 1, 1 << 16, "Tokens to prefill");
  count("--runs", o.steps.runs, 1, 1000, "Timed runs of each step, after one to warm up");
  cost("--claim", o.microseconds.claim, "Microseconds to take an item from the home range");
  cost("--steal", o.microseconds.steal, "Microseconds to steal");
  cost("--barrier", o.microseconds.barrier, "Microseconds to start and end a dispatch of several items");
}

}  // namespace
}  // namespace gemcut::bench

int main(int argc, char** argv) {
  gemcut::SetFrontEnd(gemcut::FrontEnd::kCommandLine);
  gemcut::CatchInterrupts();
  gemcut::bench::Options options;
  CLI::App app("Times each work item on one thread, and replays the times on simulated cores");
  gemcut::bench::Describe(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::Status status = gemcut::bench::PrintTables(options);
  if (absl::IsCancelled(status)) return 130;
  if (!status.ok()) std::fputs(gemcut::Cat("gemcut-bench-threads: error: ", status.message(), "\n").c_str(), stderr);
  return status.ok() ? 0 : 1;
}
