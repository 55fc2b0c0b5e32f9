#include "runtime/platform/interrupt.h"

#include <poll.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "tests/support/testing.h"

namespace gemcut {
namespace {

void TerminateAndThenWait() {
  constexpr int kHangMilliseconds = 60'000;
  CatchInterrupts();
  std::raise(SIGTERM);
  const bool was_woken = poll(nullptr, 0, kHangMilliseconds) < 0 && errno == EINTR;
  std::_Exit(was_woken && !CheckInterrupt().ok() ? 0 : 1);
}

TEST(InterruptDeathTest, ARequestToTerminateEndsAWaitThatBeginsAfterIt) {
  EXPECT_EXIT(TerminateAndThenWait(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gemcut
