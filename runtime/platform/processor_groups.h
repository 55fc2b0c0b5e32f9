// Windows deals a machine's logical processors into groups of at most 64, and before Windows 11 a thread stays in the
// group that it started in.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gemcut {

struct GroupedCore {
  int group = 0;
  uint64_t mask = 0;         // Its logical processors.
  int efficiency_class = 0;  // The highest is that of the performance cores.
};

// The group of each core that a thread should run on, starting with those of `own_group`. `affinity` is the process's
// in that group, or 0 if it spans groups. If it leaves out any processor, the process is confined to that group.
std::vector<int> GroupsOfUsableCores(std::span<const GroupedCore> cores, int own_group, uint64_t affinity);

}  // namespace gemcut
