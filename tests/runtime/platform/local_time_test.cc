#include "runtime/platform/local_time.h"

#include "absl/strings/str_format.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

TEST(LocalTime, HasTheFieldsThatC89Lacks) {
  const std::string text = FormatLocalTime("%Y %m %d|%F|%e|%-d/%-m|100%%%n").value_or("");
  const int month = std::stoi(text.substr(5)), day = std::stoi(text.substr(8));
  EXPECT_EQ(text.substr(11),
            absl::StrFormat("%s-%02d-%02d|%2d|%d/%d|100%%\n", text.substr(0, 4), month, day, day, day, month));
}

}  // namespace
}  // namespace gemcut
