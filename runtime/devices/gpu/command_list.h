// Turns launches and copies into submissions, with a barrier wherever one command must wait for another.
#pragma once

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

// The multiply-adds in one submission: about a twentieth of a second on a slow GPU of its kind, where Windows allows
// two.
int64_t WorkPerSubmission(const GpuTraits& gpu);

class CommandList {
 public:
  explicit CommandList(const GpuTraits& gpu) : max_workgroups_(gpu.max_workgroups), budget_(WorkPerSubmission(gpu)) {}

  // Cuts a launch that is past the GPU's limit or the budget. `work` is one workgroup's.
  void Add(const GpuLaunch& launch, int64_t work);
  void Add(const GpuCopy& copy);
  void Add(const GpuTimestamp& timestamp) { submissions_.back().emplace_back(timestamp); }

  // The commands of each submission, after which the host may read what was copied to it.
  std::vector<std::vector<GpuCommand>> Finish() &&;

 private:
  void Append(GpuCommand command, std::span<const GpuRange> reads, std::span<const GpuRange> writes, int64_t work);

  int64_t max_workgroups_, budget_;
  std::vector<std::vector<GpuCommand>> submissions_ = {{}};
  int64_t work_ = 0;                      // Of the last submission.
  std::vector<GpuRange> read_, written_;  // Since the last barrier.
};

}  // namespace gemcut
