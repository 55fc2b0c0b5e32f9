// A LoRA adapter as the frontend reads it, and the slots that an artifact has for such adapters.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// The slot that each row uses. Left out, it is slot 0, which holds the adapter for every row or else zeros.
inline constexpr const char* kAdapterInput = "adapter";
inline constexpr int64_t kAdapterSlots = 9;
inline constexpr int64_t kMostAdapterRank = 512;

// The rank of the slots that an adapter of this rank is given. The least is one panel of the CPU's.
inline int64_t SlotRankFor(int64_t rank) {
  return std::max<int64_t>(16, static_cast<int64_t>(std::bit_ceil<uint64_t>(rank)));
}

// After the name of a linear's module, these name its two matrices. The linear gains B(A(x)).
inline constexpr std::string_view kLoraA = ".lora_a.weight", kLoraB = ".lora_b.weight";
inline bool IsLoraWeight(std::string_view name) { return name.ends_with(kLoraA) || name.ends_with(kLoraB); }
inline std::string_view AdaptedModule(std::string_view weight) {
  return weight.substr(0, weight.size() - kLoraA.size());
}

// A stored adapter's digest ends its model's fingerprint, after a plus.
inline std::string FingerprintWithAdapter(std::string_view model, std::string_view digest) {
  return Cat(model, "+", digest);
}
inline bool StoresAdapter(std::string_view fingerprint) { return fingerprint.find('+') != std::string_view::npos; }

struct HalfMatrix {
  int64_t rows = 0, columns = 0;
  std::vector<uint16_t> values = {};  // f16 [rows][columns].
};

struct Adapter {
  std::string name;                                        // For messages.
  std::string digest;                                      // Of the matrices.
  std::map<std::string, HalfMatrix, std::less<>> weights;  // Each B includes its module's scale.
  std::string chat_template;                               // The one that it was saved with, or empty.
};

inline absl::Status AdapterOfAnotherModel(const Adapter& adapter, std::string_view weight) {
  return Invalid(adapter.name, " adapts ", AdaptedModule(weight), ", which the model lacks or has in another size; ",
                 "give it to the model that it was trained on");
}

}  // namespace gemcut
