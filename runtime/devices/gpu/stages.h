// Cuts an entry point into runs of dispatches on one device, and finds the buffers that must cross between them.
#pragma once

#include <set>
#include <vector>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

struct Stage {
  bool on_gpu = false;
  std::vector<const schema::Dispatch*> dispatches;
  // The buffers that a GPU's stage needs from the host, and those that the host needs from it. Its logits
  // are not among them, as the host may need only a few.
  std::set<uint32_t> uploads, downloads;
  bool writes_first_output = false;
};

std::vector<Stage> CutIntoStages(const schema::EntryPoint& entry, const schema::Target& target);

}  // namespace gemcut
