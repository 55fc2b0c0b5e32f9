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

// Drops those whose results in some trial are not finite, or are not those of the largest group. Of two groups as
// large, that with the earlier candidate stays. False if in some trial no result is finite, which says that the inputs
// were not, and nothing of the candidates.
bool DropDissenters(std::span<Candidate> candidates);

// The quickest that is not dropped, over trials that come with these frequencies. The first of them keeps its place
// against one that is no more than noise ahead, and where there are no times. Null if all are dropped.
const Candidate* Quickest(std::span<const Candidate> candidates, std::span<const double> frequencies);

}  // namespace gemcut
