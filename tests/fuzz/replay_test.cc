#include "runtime/platform/file.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

// The folders hold any input that has broken a parser, and a few that libFuzzer made, which keep each target in use.
TEST(Fuzzing, EachKeptInputIsReadOrRefusedWithAReason) {
  int replayed = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(Fixture("fuzz"))) {
    if (!file.is_regular_file()) continue;
    SCOPED_TRACE(file.path());
    const absl::Status status = FuzzTargets().at(file.path().parent_path().filename())(Must(ReadFile(file, 1 << 20)));
    EXPECT_TRUE(status.ok() || (!absl::IsInternal(status) && !status.message().empty())) << status;
    ++replayed;
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace gemcut
