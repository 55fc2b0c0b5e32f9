#include "tests/backends/conformance/devices.h"

#include <sstream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/devices/device_list.h"
#include "runtime/platform/file.h"
#include "runtime/platform/process.h"
#include "tests/backends/conformance/jobs/rounds.h"
#include "tests/support/testing.h"

namespace gemcut::conformance {
namespace {

namespace fs = std::filesystem;
using cpu::DotInstruction;
using cpu::FindTarget;
using cpu::Target;

constexpr int kNotInstalled = 77;

fs::path ArmBuild() { return fs::path(GEMCUT_SOURCE_DIR) / "build-arm"; }
fs::path ArmRunner() { return ArmBuild() / "bin/run-jobs"; }

// The tiles of avx512 on this machine's own instructions, which tests them where there is no AVX-512.
Target WideTiles() {
  const Target host = Must(FindTarget("native"));
  Target wide = Must(FindTarget("avx512"));
  wide.architecture = host.architecture;
  wide.features = host.features;
  wide.has_fma = host.has_fma;
  wide.has_f16 = host.has_f16;
  wide.dot = DotInstruction::kPortable;
  return wide;
}

// Lavapipe and the stand-in for Metal are slow to compile shaders.
std::string SchedulesOn(const std::string& machine) {
  if (const char* named = std::getenv("TEST_SCHEDULES")) return named;
  return machine == "installed" || machine.starts_with("interpreted-") ? "all" : "default";
}

std::vector<std::string> LinesOf(const std::string& report) { return absl::StrSplit(report, '\n', absl::SkipEmpty()); }

// `command` ends with some build of `run-jobs`.
std::optional<std::vector<std::string>> CheckApart(std::vector<std::string> command, const fs::path& artifact,
                                                   std::span<const Case> cases, const std::string& schedules) {
  const fs::path folder = artifact.parent_path();
  EXPECT_OK(WriteCases(folder / "cases", cases));
  EXPECT_OK(WriteFile(folder / "report", {}));
  command.insert(command.begin(), Cat("XDG_CACHE_HOME=", folder.string()));
  llvm::append_values(command, artifact, folder / "cases", folder / "report", schedules);
  const ProcessEnd end = Must(RunProgram("/usr/bin/env", command));
  if (end.exit_status == kNotInstalled) return std::nullopt;
  EXPECT_EQ(end.exit_status + end.signal, 0)
      << "the jobs ended with status " << end.exit_status << " and signal " << end.signal;
  return LinesOf(Must(ReadFile(folder / "report", SIZE_MAX)));
}

}  // namespace

Device::Device(const std::string& name) : name_(name), is_gpu_(name == "vulkan" || name == "metal") {
  target_ = name == "wide_tiles" ? WideTiles()
                                 : Must(FindTarget(is_gpu_ ? "native" : absl::StrReplaceAll(name, {{"_", "-"}})));
}

std::vector<std::string> Device::NamesWith(std::vector<std::string> first) {
  llvm::append_values(first, "avx2", "avxvnni", "avx512bw", "avx512", "portable");
  if (!RunsHere(Must(FindTarget("avx512bw")))) first.emplace_back("wide_tiles");
  if (RunsHere(Must(FindTarget("neon"))) && !llvm::is_contained(first, "neon")) first.emplace_back("neon");
  return first;
}

ModuleOptions Device::Options(const fs::path& output) const {
  return {.targets = {target_}, .devices = {is_gpu_ ? name_ : "cpu"}, .output = output};
}

std::vector<std::string> Device::Machines(const std::string& gpu) const {
  if (!is_gpu_) return {name_};
  const char* named = std::getenv("TEST_GPUS");
  const bool has_metal = NativeGpuApi().name == "metal";
  if (named == nullptr) return {name_ != "metal" ? gpu : has_metal ? "installed" : name_};
  const auto has_it = [&](absl::string_view machine) {
    const bool is_metal = machine == "metal" || (machine == "installed" && has_metal);
    return is_metal == (name_ == "metal");
  };
  return absl::StrSplit(named, ' ', has_it);
}

std::optional<std::vector<std::string>> Device::Check(const std::string& machine, const fs::path& artifact,
                                                      std::span<const Case> cases) const {
  if (is_gpu_) {
    return CheckApart({GEMCUT_SOURCE_DIR "/tests/gpus/run.sh", machine, GEMCUT_RUN_JOBS}, artifact, cases,
                      SchedulesOn(machine));
  }
  if (!RunsHere(target_)) {
    const char* processor = target_.dot == DotInstruction::kSmmla ? "max,sve=off,pauth=off" : "neoverse-n1";
    return CheckApart({"qemu-aarch64", "-cpu", processor, "-L", ArmBuild() / "sysroot", ArmRunner()}, artifact, cases,
                      "default");
  }
  std::ostringstream report;
  EXPECT_OK(CheckCases(artifact, cases, {}, report));
  return LinesOf(report.str());
}

std::string Device::Obstacle() const {
  if (RunsHere(target_)) return "";
  if (target_.architecture != "aarch64") return Cat("this processor cannot run ", name_);
  return fs::exists(ArmRunner()) ? "" : "there is no runtime for Arm; run `make arm`";
}

}  // namespace gemcut::conformance
