// Checks a LoRA adapter against an artifact's slots, and lays its matrices out as the kernels read them.
#pragma once

#include "runtime/artifact/adapter.h"
#include "runtime/artifact/artifact.h"

namespace gemcut {

// Refuses an artifact that has no slots.
absl::StatusOr<const schema::AdapterSlots*> SlotsOf(const Artifact& artifact);

absl::Status CheckAdapterFits(const Adapter& adapter, const Artifact& artifact);

// The bytes that each slot takes of a weight that has slots.
inline int64_t SlotBytes(const schema::Weight& weight) { return static_cast<int64_t>(weight.size()) / kAdapterSlots; }

// One slot of that weight, with the adapter's matrix padded with zeros, or with zeros alone. A CPU's slot may end
// early, before rows that no kernel reads.
std::vector<uint16_t> PackSlot(const schema::Weight& weight, const Adapter* adapter);

}  // namespace gemcut
