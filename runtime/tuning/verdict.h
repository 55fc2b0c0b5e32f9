// Chooses among a kernel's candidates, from what they gave and how long they took.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace gemcut {

struct Candidate {
  std::string schedule;
  std::string fault = {};            // Why it is dropped. Empty if it is not.
  std::vector<int> groups = {};      // For each trial, from OutputGroups.
  std::vector<double> seconds = {};  // For each trial. Empty if it was not timed.
};

// Drops the candidates whose results in some trial are not finite, or are not those of the largest group. A tie goes to
// the group with the earlier candidate. Returns false if in some trial no result is finite: the inputs were then at
// fault.
bool DropDissenters(std::span<Candidate> candidates);

// Returns the quickest candidate that is not dropped, weighting the trials by `frequencies`, or null if all are
// dropped. The first one wins if there are no times, or if another is quicker only within noise.
const Candidate* Quickest(std::span<const Candidate> candidates, std::span<const double> frequencies);

}  // namespace gemcut
