#include "runtime/platform/file_stamp.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/platform/status.h"

namespace gemcut {

std::string FileStamp::Text() const { return Cat(inode, " ", size, " ", modified, " ", changed); }

void FileStamp::AwaitNextTick() const {
  constexpr std::chrono::nanoseconds kLongestTick = std::chrono::milliseconds(17);  // Windows's is 15.6 ms.
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(changed);
  std::this_thread::sleep_for(std::min(kLongestTick - age, kLongestTick));
}

}  // namespace gemcut
