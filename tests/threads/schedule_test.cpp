#include <fstream>

#include <pullback/engine/compile/schedule.h>
#include <pullback/engine/support/cpu_quota.h>
#include <pullback/tests/runs/scratch.h>

namespace pullback::test {
namespace {

// Task 0 takes 1. Tasks 1 and 2 then take 2 and 3 + 2 side by side, and task 3 takes 4 after both.
TEST(Parallelism, OfADiamond) {
  const TaskGraph diamond{{{0}, 0, {1, 2}}, {{1}, 0, {3}}, {{2, 3}, 1, {3}}, {{4}}};
  const compiler::Parallelism limits = compiler::parallelism(diamond, {1, 2, 3, 2, 4});
  EXPECT_EQ(limits.work, 12);
  EXPECT_EQ(limits.critical_path, 1 + 5 + 4);
  EXPECT_EQ(limits.serial, 1 + 3 + 4);
}

class CpuQuota : public InScratchFolder {
 protected:
  static void write(const std::filesystem::path& file, const char* contents) {
    create_directories(file.parent_path());
    std::ofstream(file) << contents;
  }
};

TEST_F(CpuQuota, IsTheLeastOfAGroupAndItsAncestors) {
  EXPECT_EQ(cpu_quota("."), std::nullopt);
  write("proc/self/cgroup", "0::/jobs/mine\n");
  write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/others/cpu.max", "1000 100000\n");
  EXPECT_EQ(cpu_quota("."), std::nullopt);
  write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota("."), 2.5);
  write("sys/fs/cgroup/jobs/mine/cpu.max", "75000 50000\n");
  EXPECT_EQ(cpu_quota("."), 1.5);
}

TEST_F(CpuQuota, IsFoundInAContainerWithVersionOne) {
  write("proc/self/cgroup", "4:cpuset:/pinned\n3:cpu,cpuacct:/docker/0123\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota("."), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(cpu_quota("."), 2);
}

}  // namespace
}  // namespace pullback::test
