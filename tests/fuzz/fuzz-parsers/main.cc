// libFuzzer's entry point, for the target that $FUZZ_TARGET names.
#include "tests/fuzz/targets/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const char* const kName = std::getenv("FUZZ_TARGET");
  static const gemcut::FuzzTarget kTarget = gemcut::FuzzTargets().at(kName == nullptr ? "" : kName);
  kTarget({data, size}).IgnoreError();
  return 0;
}
