#include <algorithm>
#include <vector>

#include "runtime/platform/processor_groups.h"
#include "runtime/platform/system.h"
#include "runtime/platform/threads.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

std::vector<GroupedCore> ListCores() {
  using Entry = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &bytes);
  std::vector<std::byte> entries(bytes);
  std::vector<GroupedCore> cores;
  if (GetLogicalProcessorInformationEx(RelationProcessorCore, reinterpret_cast<Entry*>(entries.data()), &bytes) == 0) {
    return cores;
  }
  for (size_t at = 0; at < bytes;) {
    const auto* entry = reinterpret_cast<const Entry*>(&entries[at]);
    const PROCESSOR_RELATIONSHIP& core = entry->Processor;
    // The byte after the flags is the efficiency class, which MinGW's header does not name.
    cores.push_back({core.GroupMask[0].Group, core.GroupMask[0].Mask, reinterpret_cast<const BYTE*>(&core)[1]});
    at += entry->Size;
  }
  return cores;
}

// Found once, since moving a thread to another group changes what Windows says of the process's affinity.
const std::vector<int>& UsableCores() {
  static const std::vector<int> groups = [] {
    GROUP_AFFINITY own = {};
    GetThreadGroupAffinity(GetCurrentThread(), &own);
    DWORD_PTR process = 0, system = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
    return GroupsOfUsableCores(ListCores(), own.Group, process);
  }();
  return groups;
}

}  // namespace

int DefaultThreadCount() { return std::max<int>(1, std::ssize(UsableCores())); }

void PlaceWorkerThread(int thread) {
  const std::vector<int>& groups = UsableCores();
  if (groups.empty() || groups.front() == groups.back()) return;
  GROUP_AFFINITY wanted = {.Group = static_cast<WORD>(groups[thread % groups.size()])};
  for (const GroupedCore& core : ListCores()) wanted.Mask |= core.group == wanted.Group ? core.mask : 0;
  SetThreadGroupAffinity(GetCurrentThread(), &wanted, nullptr);
}

// The program's header already reserves enough for every thread, and Windows would commit all of a size that was asked
// for.
size_t StackSizeToRequest(size_t /*bytes*/) { return 0; }

int64_t ProcessId() { return GetCurrentProcessId(); }

void ShareHeapArenas() {}

void ReturnFreeMemory() {}

}  // namespace gemcut
