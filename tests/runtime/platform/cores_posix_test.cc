#include "runtime/platform/resources.h"

#include <numeric>

#include "tests/support/testing.h"

namespace gemcut {
namespace {

class Cores : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root_.path() / path).parent_path());
    root_.Write(path, text + "\n");
  }

  void Describe(int cpu, const std::string& file, const std::string& text) {
    Write(Cat("sys/devices/system/cpu/cpu", cpu, "/", file), text);
  }

  int Count(int first, int end) const {
    std::vector<int> allowed(end - first);
    std::iota(allowed.begin(), allowed.end(), first);
    return CountUsableCores(allowed, root_.path());
  }

 private:
  ScratchFolder root_;
};

TEST_F(Cores, EachProcessorCountsWhereNothingIsKnown) { EXPECT_EQ(Count(2, 7), 5); }

TEST_F(Cores, SiblingsCountOnceAndEfficiencyCoresOnlyWhenThereAreNoOthers) {
  for (int cpu = 0; cpu < 12; ++cpu) Describe(cpu, "topology/thread_siblings_list", Cat(cpu / 2 * 2, "-", cpu | 1));
  Write("sys/devices/cpu_atom/cpus", "12-18,19");
  EXPECT_EQ(Count(0, 20), 6);
  EXPECT_EQ(Count(1, 4), 2);
  EXPECT_EQ(Count(12, 20), 8);
}

TEST_F(Cores, LittleArmCoresAreLeftOutAndMiddleOnesAreNot) {
  for (int cpu = 0; cpu < 8; ++cpu) Describe(cpu, "cpu_capacity", cpu < 4 ? "325" : cpu < 7 ? "828" : "1024");
  EXPECT_EQ(Count(0, 8), 4);
}

TEST_F(Cores, TheLowestQuotaAboveTheProcessHolds) {
  Write("proc/self/cgroup", "0::/pods/a:b");
  Write("sys/fs/cgroup/pods/a:b/cpu.max", "max 100000");
  EXPECT_EQ(Count(0, 16), 16);
  Write("sys/fs/cgroup/pods/cpu.max", "350000 100000");
  EXPECT_EQ(Count(0, 16), 3);
  EXPECT_EQ(Count(0, 2), 2);
  Write("sys/fs/cgroup/pods/a:b/cpu.max", "50000 100000");
  EXPECT_EQ(Count(0, 16), 1);
}

TEST_F(Cores, AVersionOneContainerHasItsGroupAtTheTop) {
  Write("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(Count(0, 16), 16);
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000");
  EXPECT_EQ(Count(0, 16), 4);
}

}  // namespace
}  // namespace gemcut
