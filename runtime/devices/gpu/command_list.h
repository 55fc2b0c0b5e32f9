// Turns launches and copies into submissions, with a barrier wherever one command must wait for another.
#pragma once

#include "runtime/devices/gpu/gpu.h"

namespace gemcut {

class CommandList {
 public:
  struct Submission {
    std::vector<GpuCommand> commands;
    int64_t work = 0;
  };

  // `budget` is the multiply-adds of one submission.
  CommandList(const GpuTraits& gpu, int64_t budget) : gpu_(gpu), budget_(budget) {}

  // Cuts a launch that is past the GPU's limit, or past the budget as long as its pieces still fill the GPU. `work` is
  // one workgroup's. If it `continues` the last launch, with other workgroups of the same grid, it does not wait for
  // it.
  void Add(const GpuLaunch& launch, int64_t work, bool continues = false);
  void Add(const GpuCopy& copy);
  void Add(const GpuTimestamp& timestamp) { submissions_.back().commands.emplace_back(timestamp); }

  // Returns the submissions. After the last, the host may read what was copied to it.
  std::vector<Submission> Finish() &&;

 private:
  int64_t PiecesOf(int64_t count, int64_t workgroups_each, int64_t work) const;
  void Append(GpuCommand command, std::span<const GpuRange> reads, std::span<const GpuRange> writes, int64_t work,
              bool continues);

  const GpuTraits& gpu_;
  int64_t budget_;
  std::vector<Submission> submissions_ = {{}};
  std::vector<GpuRange> read_, written_;  // Since the last barrier.
};

}  // namespace gemcut
