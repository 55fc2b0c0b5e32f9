#include "tools/bench/gemcut-bench-threads/tables.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/terminal/format.h"

namespace gemcut::bench {
namespace {

constexpr double kLeastListedShare = 0.01;

std::string Row(const std::vector<std::string>& cells) { return Cat("| ", absl::StrJoin(cells, " | "), " |\n"); }

std::string Header(const std::vector<std::string>& cells) {
  return Row(cells) + Row(std::vector<std::string>(cells.size(), "---"));
}

std::string Percent(double part, double whole = 1) {
  return absl::StrFormat("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

Utilization Total(const Machine& machine, const StepTimes& step, const PoolCosts& costs) {
  Utilization total;
  for (const DispatchTimes& dispatch : step.dispatches)
    total += UtilizationOf(dispatch.items, machine.speeds, costs, dispatch.order);
  return total;
}

// The dispatches that have the same title and number of items.
struct Kind {
  std::string title;
  size_t items = 0;
  int dispatches = 0;
  Utilization utilization;
};

std::vector<Kind> KindsOf(const Machine& machine, const StepTimes& step, const PoolCosts& costs) {
  std::vector<Kind> kinds;
  for (const DispatchTimes& dispatch : step.dispatches) {
    auto kind = std::ranges::find_if(
        kinds, [&](const Kind& other) { return other.title == dispatch.kind && other.items == dispatch.items.size(); });
    if (kind == kinds.end()) kind = kinds.insert(kind, {.title = dispatch.kind, .items = dispatch.items.size()});
    ++kind->dispatches;
    kind->utilization += UtilizationOf(dispatch.items, machine.speeds, costs, dispatch.order);
  }
  std::ranges::sort(kinds, std::greater(), [](const Kind& kind) { return kind.utilization.lost(); });
  return kinds;
}

}  // namespace

std::string Preamble(const StepChoice& choice, const PoolCosts& costs) {
  return absl::StrFormat(
      "**A simulation, which leaves out memory bandwidth.** Work items were timed on one thread (median of %d), and\n"
      "replayed through the pool's policy at %g µs a claim, %g µs a steal and %g µs a barrier. Any decode is at a "
      "depth of %d.\n"
      "A cell has the efficiency against the cores' summed speed, then the items' total time and the simulated time.\n",
      choice.runs, 1e6 * costs.claim, 1e6 * costs.steal, 1e6 * costs.barrier, choice.depth);
}

std::string EfficiencyTable(std::span<const Machine> machines, const PoolCosts& costs) {
  std::vector<std::string> cells = {"Simulated cores"};
  for (const StepTimes& step : machines.front().steps) cells.push_back(step.name);
  std::string table = Header(cells);
  for (const Machine& machine : machines) {
    cells = {machine.name};
    for (const StepTimes& step : machine.steps) {
      const Utilization total = Total(machine, step, costs);
      cells.push_back(
          absl::StrFormat("%s (%.1f → %.2f ms)", Percent(total.efficiency()), 1e3 * total.work, 1e3 * total.elapsed));
    }
    table += Row(cells);
  }
  return table;
}

std::string DispatchTable(const Machine& machine, const StepTimes& step, const PoolCosts& costs) {
  const Utilization total = Total(machine, step, costs);
  std::string table = Cat("### ", step.name, ", on simulated cores: ", machine.name, "\n\n",
                          Header({"Dispatch", "Count", "Items", "For each thread", "µs an item", "Of the work",
                                  "Of the time", "Efficiency", "Of the lost time"}));
  const auto add_row = [&](std::vector<std::string> cells, const Utilization& part) {
    cells.insert(cells.end(), {Percent(part.work, total.work), Percent(part.elapsed, total.elapsed),
                               Percent(part.work, part.capacity), Percent(part.lost(), total.lost())});
    table += Row(cells);
  };
  Kind rest;
  for (const Kind& kind : KindsOf(machine, step, costs)) {
    const Utilization& part = kind.utilization;
    if (std::max(part.work / total.work, part.elapsed / total.elapsed) <= kLeastListedShare) {
      rest.dispatches += kind.dispatches;
      rest.utilization += part;
      continue;
    }
    const auto items = static_cast<double>(kind.items);
    add_row({Cat("`", Printable(kind.title), "`"), Cat(kind.dispatches), Cat(kind.items),
             absl::StrFormat("%.2f", items / static_cast<double>(machine.speeds.size())),
             absl::StrFormat("%.1f", 1e6 * part.work / items / kind.dispatches)},
            part);
  }
  if (rest.dispatches > 0) add_row({"The rest", Cat(rest.dispatches), "", "", ""}, rest.utilization);
  return table;
}

}  // namespace gemcut::bench
