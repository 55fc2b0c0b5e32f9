#include "runtime/platform/resources.h"

#include "tests/support/testing.h"

namespace gemcut {
namespace {

class MemoryLimits : public testing::Test {
 protected:
  // Gives the limit once the file is there.
  int64_t With(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root_.path() / path).parent_path());
    root_.Write(path, text + "\n");
    return ControlGroupMemory(root_.path());
  }

 private:
  ScratchFolder root_;
};

TEST_F(MemoryLimits, TheLowestLimitAboveTheProcessHolds) {
  EXPECT_EQ(With("proc/self/cgroup", "0::/pods/a"), kNoMemoryLimit);
  EXPECT_EQ(With("sys/fs/cgroup/pods/a/memory.max", "max"), kNoMemoryLimit);
  EXPECT_EQ(With("sys/fs/cgroup/pods/b/memory.max", "4096"), kNoMemoryLimit);
  EXPECT_EQ(With("sys/fs/cgroup/pods/memory.max", "8589934592"), int64_t{8} << 30);
  EXPECT_EQ(With("sys/fs/cgroup/pods/a/memory.max", "17179869184"), int64_t{8} << 30);
  EXPECT_EQ(With("sys/fs/cgroup/pods/a/memory.high", "1073741824"), 1 << 30);
}

TEST_F(MemoryLimits, AContainerHasItsGroupAtTheTop) {
  With("proc/self/cgroup", "0::/");
  EXPECT_EQ(With("sys/fs/cgroup/memory.max", "1073741824"), 1 << 30);
  With("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc");
  EXPECT_EQ(With("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912"), 1 << 29);
}

}  // namespace
}  // namespace gemcut
