// The times of a run's steps and dispatches, and what they add up to.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/built_in/ceilings.h"

namespace gemcut::profile {

// A step over consecutive rows of one sequence.
struct TimedStep {
  const schema::EntryPoint* entry;
  int64_t first_position, rows;
  double start, seconds;
  std::vector<double> dispatch_seconds;
  int64_t wanted = 1;
};

struct Timeline {
  const schema::Target& target;
  Ceilings cpu = {}, gpu = {};
  std::vector<TimedStep> steps = {};
};

// The "entries" that docs/debugging.md describes: time, bytes and multiply-adds for each dispatch, kind of op and
// layer.
nlohmann::json Summarise(const Timeline& timeline);

// In the Trace Event format, which Perfetto opens. A step's dispatches are laid end to end from its start.
nlohmann::json Trace(const Timeline& timeline);

// Formats the report of `gemcut profile --json` for people. Without `all_dispatches`, it lists only the slowest.
std::string Tables(const nlohmann::json& report, bool all_dispatches);

}  // namespace gemcut::profile
