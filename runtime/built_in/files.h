// The artifacts that the runtime carries, so that it can test and measure a device without the compiler.
#pragma once

#include "runtime/artifact/artifact.h"

namespace gemcut::built_in {

// Fails if gemcut was built without its compiler. Everything else here then fails with the same error.
absl::Status CheckPresent();

// Gives the files that bundle.h names. The first read decompresses the whole bundle, and this object keeps it.
class Files {
 public:
  absl::StatusOr<std::string_view> Read(std::string_view name);
  absl::StatusOr<std::shared_ptr<const Artifact>> Open(std::string_view name);

 private:
  std::string unpacked_;
};

// The kernels of backends/kernel/probes.h, for the CPU target of this name. With none, for Vulkan and this processor's
// best.
absl::StatusOr<std::shared_ptr<const Artifact>> OpenProbes(std::string_view cpu = "");

}  // namespace gemcut::built_in
