#include "tests/backends/conformance/saved_cases.h"

#include <bit>

#include "runtime/platform/arithmetic.h"
#include "tests/support/testing.h"

namespace gemcut::conformance {
namespace {

constexpr int kDistinctRows = 13;  // A prime, so that no two tiles have the same rows.
constexpr int64_t kLeastRepeatedWidth = 64;
constexpr int64_t kWindow = 128;

const char* SavedFolder() { return std::getenv("TEST_SAVE_CASES"); }

// Every row and every column still has an expected value.
void KeepWindows(Case& known) {
  const int64_t rows = std::ssize(known.whole.wanted), width = std::ssize(known.expected) / rows;
  const int64_t window = std::max(kWindow, CeilDiv(width, rows));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = window; i < width; ++i)
      known.expected[row * width + (row * window + i) % width] = std::bit_cast<float>(kUnknownBits);
  }
}

}  // namespace

bool IsSavingCases() { return SavedFolder() != nullptr; }

void ShrinkInputs(ModuleText& m) { m.RepeatInputsAfter(kDistinctRows, kLeastRepeatedWidth); }

void SaveCases(const std::filesystem::path& artifact, std::vector<Case> cases) {
  const std::string test = testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string stem = Cat(SavedFolder(), "/", test.substr(0, test.find('/')));
  std::filesystem::copy_file(artifact, stem + ".gemcut");
  std::ranges::for_each(cases, KeepWindows);
  EXPECT_OK(WriteCases(stem + ".cases", cases));
}

}  // namespace gemcut::conformance
