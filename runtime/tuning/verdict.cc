#include "runtime/tuning/verdict.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/platform/status.h"
#include "runtime/tuning/outputs.h"

namespace gemcut {
namespace {

constexpr double kLeastGain = 1.03;

}  // namespace

bool DropDissenters(std::span<Candidate> candidates) {
  bool are_compared = true;
  for (size_t trial = 0;; ++trial) {
    std::vector<Candidate*> running;
    std::map<int, int> sizes = {{OutputGroups::kNotFinite, 0}};
    for (Candidate& candidate : candidates) {
      if (!candidate.fault.empty() || trial >= candidate.groups.size()) continue;
      running.push_back(&candidate);
      if (candidate.groups[trial] != OutputGroups::kNotFinite) ++sizes[candidate.groups[trial]];
    }
    if (running.empty()) return are_compared;
    const auto size_of = [&](const Candidate* candidate) { return sizes[candidate->groups[trial]]; };
    const Candidate* right = std::ranges::max(running, {}, size_of);
    are_compared &= size_of(right) > 0;
    for (Candidate* candidate : running) {
      if (candidate->groups[trial] == right->groups[trial]) continue;
      candidate->fault =
          size_of(candidate) == 0 ? "its results are not finite"
          : size_of(candidate) < size_of(right)
              ? "its results differ from the others'"
              : Cat("its results differ from those of \"", right->schedule, "\", and either may be the wrong one");
    }
  }
}

const Candidate* Quickest(std::span<const Candidate> candidates, std::span<const double> frequencies) {
  const auto first = std::ranges::find(candidates, "", &Candidate::fault);
  if (first == candidates.end()) return nullptr;
  const auto cost = [&](const Candidate& candidate) -> double {
    if (!candidate.fault.empty() || candidate.seconds.size() != frequencies.size()) return INFINITY;
    return std::inner_product(frequencies.begin(), frequencies.end(), candidate.seconds.begin(), 0.0);
  };
  const auto best = std::ranges::min_element(candidates, {}, cost);
  return cost(*best) * kLeastGain < cost(*first) ? &*best : &*first;
}

}  // namespace gemcut
