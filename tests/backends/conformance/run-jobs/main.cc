// run-jobs: checks saved cases. The kernel tests start it under QEMU and for each GPU, and the GPU kit carries it.
#include <fstream>
#include <iostream>

#include "tests/backends/conformance/jobs/rounds.h"

namespace gemcut::conformance {
namespace {

absl::Status RunAll(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4 || arguments.size() > 5 || (arguments[3] != "default" && arguments[3] != "all")) {
    return Invalid("usage: run-jobs ARTIFACT CASES REPORT default|all [DEVICE]");
  }
  RoundOptions options = {.all_schedules = arguments[3] == "all"};
  if (arguments.size() == 5) {
    ASSIGN_OR_RETURN(options.devices, ParseDevices(arguments[4]));
  }
  ASSIGN_OR_RETURN(const std::vector<Case> cases, ReadCases(arguments[1]));
  std::ofstream report(arguments[2]);
  RETURN_IF_ERROR(CheckCases(arguments[0], cases, options, report));
  return report ? absl::OkStatus() : Invalid("cannot write ", arguments[2]);
}

}  // namespace
}  // namespace gemcut::conformance

int main(int argc, char** argv) {
  const absl::Status status = gemcut::conformance::RunAll({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
