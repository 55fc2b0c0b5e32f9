// Compiles a module of small cases for a device, and compares each with the reference interpreter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/backends/conformance/devices.h"
#include "tests/support/testing.h"
#include "tools/driver/cases/module_text.h"

namespace gemcut::conformance {

inline constexpr std::string_view kPrefill = R"(gemcut.kind = "prefill")";
inline constexpr std::string_view kUnfused = "gemcut.fusions = []";
inline constexpr std::string_view kF32Activations = R"(gemcut.activations = "f32")";

struct CaseOptions {
  std::string_view attributes;  // Of the entry point.
  // A result may be off by 1e-5 of its own magnitude plus this, which is by default the root mean square of them all.
  std::optional<double> floor;
  bool exact = false;  // It may not be off at all.
  // A computed value that the case quantizes. Tokens that bring it near a tie, where it could round either way, are
  // left out.
  std::optional<Term> rounded;
  bool has_one_scale = false;  // On the CPU, that value becomes q8_row.
  // It multiplies the results of linears of blocks. Where those pass through f16, no bound holds for each
  // element, and theirs applies to the root mean square of the errors.
  bool magnifies = false;
  std::vector<int32_t> lengths = {ModuleText::kTokens};  // Of the sequences.
  int32_t position_step = 1;
  bool whole_sequences = false;  // As an encoder needs them: together or one by one, but never in chunks.
  std::map<std::string, std::vector<float>> floats;  // For each FloatInput, the values of all rows.
};

// The parameter names the device.
class Kernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  // Adds a case. Its rows run all at once, in ragged chunks and one by one, and must have the same bits each time:
  // on a GPU, each time that a step has few rows.
  void Add(const std::string& name, const Term& result, const CaseOptions& options = {});

  // Compiles all the cases together, and checks each. A software driver is slow to compile shaders, so `make test-all`
  // runs them on one GPU of tests/gpus/run.sh, and `make test-long` on all.
  void CheckAll(const std::string& gpu = "dots");

  // Whether some dispatch of a checked case runs a kernel of this name, but for its number. A GPU may fuse otherwise.
  testing::AssertionResult Ran(const std::string& name, const std::string& kernel,
                               const std::string& on_gpu = "") const;

  bool is_gpu() const { return device_.is_gpu(); }

  ModuleText m;

 private:
  Device device_{GetParam()};
  std::vector<std::pair<std::string, CaseOptions>> cases_;
  std::map<std::string, std::vector<std::string>> kernels_;  // By case.
};

// QEMU is slow, most of all with floats, so Arm's targets do not run everything.
class DotKernels : public Kernels {};    // Only these differ between the two, so only these run on both.
class LargeKernels : public Kernels {};  // These run on neither, unless this processor is an Arm.
class CpuKernels : public Kernels {};    // Likewise, and for promises that a GPU does not make.

}  // namespace gemcut::conformance
