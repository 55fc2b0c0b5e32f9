#include "runtime/platform/processor_groups.h"

#include <algorithm>

namespace gemcut {

std::vector<int> GroupsOfUsableCores(std::span<const GroupedCore> cores, int own_group, uint64_t affinity) {
  const auto is_left_out = [&](const GroupedCore& core) {
    return core.group == own_group && (core.mask & ~affinity) != 0;
  };
  std::vector<GroupedCore> allowed(cores.begin(), cores.end());
  if (affinity != 0 && std::ranges::any_of(cores, is_left_out)) {
    std::erase_if(allowed,
                  [&](const GroupedCore& core) { return core.group != own_group || (core.mask & affinity) == 0; });
  }
  int fastest = 0;
  for (const GroupedCore& core : allowed) fastest = std::max(fastest, core.efficiency_class);
  std::vector<int> groups;
  for (const GroupedCore& core : allowed) {
    if (core.efficiency_class == fastest)
      groups.insert(core.group == own_group ? groups.begin() : groups.end(), core.group);
  }
  return groups;
}

}  // namespace gemcut
