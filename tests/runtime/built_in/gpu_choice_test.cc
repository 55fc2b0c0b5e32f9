#include "runtime/built_in/gpu_choice.h"

#include "tests/support/testing.h"

namespace gemcut {
namespace {

// The rates are planted, near the peaks on the makers' data sheets.
TEST(GpuChoice, ADesktopsTwoUnitGpuLosesEvenWithMoreBandwidth) {
  const Ceilings six_cores = {.bytes = 60e9, .float_products = 0.47e12, .integer_products = 1.9e12};
  const Ceilings two_units = {.bytes = 75e9, .float_products = 0.28e12, .integer_products = 1.14e12};
  EXPECT_THAT(ErrorOf(CompareWithCpu("it", two_units, six_cores)),
              testing::StartsWith("it is slower, having measured 0.60 times the CPU's multiply-adds and 1.25 times"));
}

TEST(GpuChoice, ALaptopsTwelveUnitGpuWinsEvenWithLessBandwidth) {
  const Ceilings eight_cores = {.bytes = 70e9, .float_products = 0.5e12, .integer_products = 2e12};
  const Ceilings twelve_units = {.bytes = 63e9, .float_products = 2e12, .matrix_products = 8e12};
  EXPECT_EQ(Must(CompareWithCpu("it", twelve_units, eight_cores)),
            "measured 4.00 times the CPU's multiply-adds and 0.90 times its bandwidth");
}

}  // namespace
}  // namespace gemcut
