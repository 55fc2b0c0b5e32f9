// Keeps a GPU's buffers wired between steps. Left alone, macOS unwires them after about a second without work, and the
// next step waits while it wires them again.
#pragma once

#include "runtime/devices/metal/heartbeat.h"
#include "runtime/devices/metal/objc.h"

namespace gemcut::metal {

class Residency {
 public:
  // `set` is an empty MTLResidencySet.
  explicit Residency(Owned set);

  // A buffer must be removed before its last release.
  void Add(Id buffer);
  void Remove(Id buffer);

  // Keeps the buffers wired for five more minutes. Nothing is asked of macOS before the first step has run, since it
  // never unwires the sets of a process that has not used the GPU.
  void NoteStep() { heartbeat_.NoteUse(); }

 private:
  template <typename Send>
  void WithSet(Send send);

  Owned set_;
  std::mutex mutex_;  // A set is not thread-safe.
  Heartbeat heartbeat_;
};

}  // namespace gemcut::metal
