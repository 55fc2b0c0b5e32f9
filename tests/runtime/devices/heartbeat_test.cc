#include "runtime/devices/metal/heartbeat.h"

#include "runtime/service/semaphore.h"
#include "tests/support/testing.h"

namespace gemcut::metal {
namespace {

TEST(Heartbeat, BeatsAfterEachUseAndThenRests) {
  std::string calls;
  service::Semaphore rested(0);
  const auto rest = [&] {
    calls += '.';
    rested.Release();
  };
  Heartbeat heartbeat(std::chrono::milliseconds(1), 3, [&] { calls += 'b'; }, rest);
  for (int use = 0; use < 2; ++use) {
    heartbeat.NoteUse();
    rested.Acquire();
  }
  EXPECT_EQ(calls, "bbb.bbb.");
}

TEST(Heartbeat, DoesNothingIfItIsNeverUsed) {
  const auto fail = [] { ADD_FAILURE(); };
  const Heartbeat heartbeat(std::chrono::milliseconds(1), 3, fail, fail);
}

TEST(Heartbeat, RestsAtOnceWhenItIsDestroyed) {
  int rests = 0;
  service::Semaphore has_beaten(0);
  {
    Heartbeat heartbeat(std::chrono::hours(1), 3, [&] { has_beaten.Release(); }, [&] { ++rests; });
    heartbeat.NoteUse();
    has_beaten.Acquire();
  }
  EXPECT_EQ(rests, 1);
}

}  // namespace
}  // namespace gemcut::metal
