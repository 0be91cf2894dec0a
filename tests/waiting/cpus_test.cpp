// The count of CPUs, in made-up containers.
#include "common/cpus.h"

#include "common/files.h"
#include "tests/support/status_matchers.h"

namespace gantry {
namespace {

int cpus_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const auto root = must(TemporaryFolder::create());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    EXPECT_OK(write_file(root.path() / name, text));
  }
  return usable_cpus(root.path().c_str());
}

TEST(UsableCpus, AQuotaCountsInWholeCpusAndNeverAddsAny) {
  const int all = cpus_with({});
  const auto under = [](const char* quota) {
    return cpus_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", quota}});
  };
  EXPECT_EQ(under("max 100000\n"), all);
  EXPECT_EQ(under("900000000 100000\n"), all);
  EXPECT_EQ(under("190000 100000\n"), 1);
  EXPECT_EQ(under("5000 100000\n"), 1);
}

TEST(UsableCpus, AnAncestorsQuotaHolds) {
  EXPECT_EQ(cpus_with({{"proc/self/cgroup", "0::/pod/game\n"},
                       {"sys/fs/cgroup/pod/game/cpu.max", "max 100000\n"},
                       {"sys/fs/cgroup/pod/cpu.max", "100000 100000\n"}}),
            1);
}

TEST(UsableCpus, VersionOneOfControlGroupsIsRead) {
  const auto under = [](const char* quota) {
    return cpus_with({{"proc/self/cgroup", "5:memory:/game\n3:cpu,cpuacct:/game\n"},
                      {"sys/fs/cgroup/cpu/game/cpu.cfs_quota_us", quota},
                      {"sys/fs/cgroup/cpu/game/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(under("100000\n"), 1);
  EXPECT_EQ(under("-1\n"), cpus_with({}));
}

}  // namespace
}  // namespace gantry
