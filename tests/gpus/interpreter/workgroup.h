#pragma once

#include "tests/gpus/interpreter/program.h"
#include "tests/gpus/interpreter/races.h"

namespace gemcut::interpreter {

// An array, with the memory that it has in one dispatch.
struct BoundArray : Array {
  std::byte* data = nullptr;
  uint64_t bytes = 0;
  RaceDetector::Log log;  // Empty, unless it is shared.
};

// Runs the workgroups of one dispatch, one after another. Each thread waits at a block, and the earliest such block
// runs next, so threads that diverge meet again at their merge block.
class Workgroup {
 public:
  Workgroup(const Program& program, const Dispatch& dispatch);
  void Run(std::array<uint32_t, 3> id);

  uint32_t* operator[](Register value) { return &registers_[size_t{value} * lanes_]; }
  uint32_t subgroup_size() const { return program_.subgroup_size; }
  void CountRound();
  RaceDetector& races() { return races_; }

  // Whole subgroups, among which are all the active threads.
  size_t begin() const { return begin_; }
  size_t end() const { return end_; }
  bool AllAreActive() const { return active_ == program_.threads; }

  template <typename Visit>
  void ForEachThread(Visit visit) const {
    const uint32_t* waits_at = waits_at_.data();
    const uint32_t block = block_;
    const bool has_gaps = HasGaps();
    for (size_t thread = begin_, end = end_; thread < end; ++thread) {
      if (!has_gaps || waits_at[thread] == block) visit(thread);
    }
  }

  // Calls `visit` with the first thread of each active subgroup. It is a fault if only a part of one is active.
  template <typename Visit>
  void ForEachSubgroup(Visit visit) {
    RequireWholeSubgroups();
    for (size_t first = begin_; first < end_; first += subgroup_size()) {
      if (waits_at_[first] == block_) visit(first);
    }
  }

  // The value that all of a subgroup must agree on.
  uint32_t Uniform(Register value, size_t first_thread);

  const Array& array(uint32_t index) const { return arrays_[index]; }

  // Both check an access for bounds and races. This one checks the element that each active thread addresses.
  const BoundArray& ReachElements(uint32_t array_index, Register indices, Access access);
  // This one checks a subgroup's access of `bytes` from an element, and returns that element's address.
  std::byte* ReachLine(uint32_t array_index, uint64_t element, uint32_t bytes, Access access, size_t first_thread);

  Accessor Subgroup(size_t thread) const { return {.subgroup = static_cast<uint16_t>(thread >> subgroup_shift_)}; }

 private:
  bool HasGaps() const { return active_ != end_ - begin_; }
  void RequireWholeSubgroups() const;
  BoundArray Bind(const Array& array);
  void SetBuiltIn(const BuiltIn& built_in, std::array<uint32_t, 3> id);
  void FindActiveThreads();
  void RunMasked(const Step& step);
  void Branch(const Block& block);

  const Program& program_;
  const Dispatch& dispatch_;
  const uint32_t subgroup_shift_;
  const size_t lanes_;  // The threads, rounded up to whole subgroups.
  std::vector<uint32_t> registers_, saved_, waits_at_;
  std::vector<std::byte> shared_;
  std::vector<BoundArray> arrays_;
  RaceDetector races_;
  uint32_t block_ = 0, active_ = 0;
  uint64_t rounds_ = 0;
  size_t begin_ = 0, end_ = 0;
};

}  // namespace gemcut::interpreter
