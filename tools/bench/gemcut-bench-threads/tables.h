// The Markdown that gemcut-bench-threads prints.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/bench/gemcut-bench-threads/item_times.h"
#include "tools/bench/replay/replay.h"

namespace gemcut::bench {

struct Machine {
  std::string name;
  std::vector<double> speeds;             // Of each thread's core, where 1 is the measured one's.
  std::span<const StepTimes> steps = {};  // As cut for this many threads.
};

// Says that the figures are simulated, and how. `costs` are in seconds.
std::string Preamble(const StepChoice& choice, const PoolCosts& costs);

// A row for each machine, and a column for each step.
std::string EfficiencyTable(std::span<const Machine> machines, const PoolCosts& costs);

// A row for each kind of dispatch with over 1% of the step's work or of its simulated time, the most wasteful first.
std::string DispatchTable(const Machine& machine, const StepTimes& step, const PoolCosts& costs);

}  // namespace gemcut::bench
