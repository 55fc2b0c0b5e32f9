// The devices that the conformance suite runs on, and how to run jobs on each.
#pragma once

#include "tests/backends/conformance/jobs/case.h"
#include "tools/driver/compile_module.h"

namespace gemcut::conformance {

// A CPU target, with _ for -, "vulkan" or "metal". An Arm target that this processor cannot run goes to QEMU.
class Device {
 public:
  explicit Device(const std::string& name);

  // The names of the x86 targets and this processor's, after `first`.
  static std::vector<std::string> NamesWith(std::vector<std::string> first);

  bool is_gpu() const { return is_gpu_; }
  ModuleOptions Options(const std::filesystem::path& output) const;

  // What runs its artifacts: for a GPU, this one of tests/gpus/run.sh, or else those that $TEST_GPUS names.
  std::vector<std::string> Machines(const std::string& gpu) const;

  // The lines of the report that jobs/rounds.h describes. Nothing if that machine is not here.
  std::optional<std::vector<std::string>> Check(const std::string& machine, const std::filesystem::path& artifact,
                                                std::span<const Case> cases) const;

  // Why it cannot run, if that is known without trying.
  std::string Obstacle() const;

 private:
  std::string name_;
  bool is_gpu_;
  cpu::Target target_;
};

}  // namespace gemcut::conformance
