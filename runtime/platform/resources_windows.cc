#include <algorithm>

#include "runtime/platform/memory.h"
#include "runtime/platform/resources.h"
#include "runtime/platform/win32.h"

namespace gemcut {

int64_t AddressSpaceLeft() { return kNoMemoryLimit; }

// A container, or a service's manager, limits memory through a job.
int64_t UsableMemory() {
  size_t least = PhysicalMemory();
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {};
  if (QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr) != 0) {
    const DWORD limits = job.BasicLimitInformation.LimitFlags;
    if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) least = std::min<size_t>(least, job.ProcessMemoryLimit);
    if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) least = std::min<size_t>(least, job.JobMemoryLimit);
  }
  return static_cast<int64_t>(least);
}

}  // namespace gemcut
