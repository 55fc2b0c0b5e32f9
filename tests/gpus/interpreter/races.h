// Finds accesses to shared memory that no barrier orders, from the latest access of each kind to each element.
#pragma once

#include <array>
#include <string>

#include "tests/gpus/interpreter/interpreter.h"

namespace gemcut::interpreter {

enum Access { kRead, kWrite, kAtomic };

// The thread that made an access. A matrix load or store belongs to no single thread.
struct Accessor {
  static constexpr uint16_t kSeveral = UINT16_MAX;
  uint16_t subgroup = kSeveral, thread = kSeveral;
};

class RaceDetector {
 public:
  struct Record {
    uint32_t time = 0;
    Accessor who;
  };

  // The accesses to one array. Both members are indexed by Access.
  struct Log {
    explicit Log(size_t elements) { records.fill(std::vector<Record>(elements)); }
    std::array<std::vector<Record>, 3> records;
    std::array<uint32_t, 3> latest = {};
  };

  explicit RaceDetector(uint32_t subgroups) : subgroup_barriers_(subgroups) {}

  void WorkgroupBarrier() { workgroup_barrier_ = ++now_; }
  void SubgroupBarrier(uint32_t subgroup) { subgroup_barriers_[subgroup] = ++now_; }

  // `for_each` is given a function, and calls it with each element that one instruction touches, and its accessor.
  template <typename ForEach>
  void Note(Log& log, Access access, ForEach for_each) const {
    for (const Access earlier : {kRead, kWrite, kAtomic}) {
      if (earlier == access || log.latest[earlier] < workgroup_barrier_) continue;
      for_each([&, records = log.records[earlier].data()](size_t element, Accessor who) {
        if (!IsOrdered(records[element], who)) Report(earlier, records[element]);
      });
    }
    log.latest[access] = now_;
    for_each([&, records = log.records[access].data(), now = now_](size_t element, Accessor who) {
      Record& last = records[element];
      if (!IsOrdered(last, who)) {
        if (access == kWrite) Report(kWrite, last);
        who = {.subgroup = last.who.subgroup == who.subgroup ? who.subgroup : Accessor::kSeveral};
      }
      last = {now, who};
    });
  }

 private:
  bool IsOrdered(const Record& earlier, Accessor who) const {
    if (earlier.time < workgroup_barrier_) return true;
    if (earlier.who.subgroup != who.subgroup) return false;
    return (who.thread != Accessor::kSeveral && earlier.who.thread == who.thread) ||
           earlier.time < subgroup_barriers_[who.subgroup];
  }

  [[noreturn]] static void Report(Access access, const Record& record) {
    const Accessor who = record.who;
    const std::string name = who.thread != Accessor::kSeveral     ? "thread " + std::to_string(who.thread)
                             : who.subgroup != Accessor::kSeveral ? "subgroup " + std::to_string(who.subgroup)
                                                                  : "several subgroups";
    throw Fault("a race in shared memory: no barrier follows " +
                std::string(std::array{"a read", "a write", "an atomic"}[access]) + " by " + name);
  }

  uint32_t now_ = 0, workgroup_barrier_ = 0;
  std::vector<uint32_t> subgroup_barriers_;
};

}  // namespace gemcut::interpreter
