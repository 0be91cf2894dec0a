// What the daemon and the doctor make of each card and driver.
#include <csignal>
#include <thread>

#include "tests/cards/machine.h"

namespace gantry::stand_in {
namespace {

using detail::LocalDaemon;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

std::string detail_of(const nlohmann::json& report, const std::string& check) {
  return report.at("checks").at(check).at("detail");
}

class EachCard : public ::testing::TestWithParam<Card> {};
INSTANTIATE_TEST_SUITE_P(, EachCard, ::testing::Values(kT4, kL4, kRtx4090, kRtx5090),
                         ::testing::PrintToStringParamName());

TEST_P(EachCard, TheDaemonTakesItWithAStandbyAndTellsClientsItsLimits) {
  const Card& card = GetParam();
  Machine machine({.card = card});
  machine.start({}, "auto");
  const DeviceInfo device = machine.connect().device();
  EXPECT_EQ(device.name, card.name);
  EXPECT_EQ(device.target, fmt::format("sm_{}", card.architecture));
  EXPECT_EQ(device.pdl, card.architecture >= 90);
  EXPECT_EQ(device.max_shared_bytes, card.shared_per_block);
  EXPECT_TRUE(testing::eventually([&] { return machine.status().standby_ready(); }));
  EXPECT_THAT(machine.gantry({"status"}), Not(HasSubstr("warning")));
}

TEST_P(EachCard, TheDoctorLaunchesOnIt) {
  const nlohmann::json report = Machine({.card = GetParam()}).doctor();
  EXPECT_EQ(report.at("device"), "cuda");
  EXPECT_THAT(detail_of(report, "gpus"), HasSubstr(GetParam().name));
  for (const char* problem : {"compute-mode", "daemon-gpu", "workers"})
    EXPECT_FALSE(report.at("checks").contains(problem));
}

TEST(KernelMemory, IsSetInEveryWorker) {
  Machine machine({});
  machine.start({"--device-heap-bytes=128MiB", "--device-stack-bytes=4KiB"});
  ASSERT_TRUE(testing::eventually([&] { return machine.status().standby_ready(); }));
  EXPECT_EQ(machine.limits_set(), "stack 4096\nheap 134217728\nstack 4096\nheap 134217728\n");
}

TEST(KernelMemory, ThatTheCardCannotGiveStopsTheDaemonInsteadOfMovingItToTheCpu) {
  const Machine machine({.card = kT4});
  for (const std::string flag : {"--device-heap-bytes=16GiB", "--device-stack-bytes=512KiB"}) {
    EXPECT_THAT(LocalDaemon::start("auto", {flag}).status().message(),
                ContainsRegex(flag.substr(0, flag.find('=')) + ".*choose a smaller size"));
  }
  EXPECT_THAT(LocalDaemon::start("auto", {"--device-stack-bytes=1MiB"}).status().message(),
              HasSubstr("at most 512KiB"));
}

struct Unusable {
  std::string name;
  Machine::Options machine;
  std::string failed_check;
  std::string cause;  // A regular expression.
};

void PrintTo(const Unusable& unusable, std::ostream* out) { *out << unusable.name; }

// Each driver or card is the newest kind that this build cannot use.
std::vector<Unusable> unusable_machines() {
  const Unusable prohibited{"prohibited", {.mode = "prohibited"}, "gpus", "compute mode .* prohibits"};
  if (GANTRY_CUDA_MAJOR >= 13) {
    return {{"old_driver", {.cuda = 12090}, "driver", "driver is too old.* up to 12.9.* driver 580 or later"},
            {"old_card", {.card = kV100}, "gpus", "V100.* is too old.* sm_70.* sm_75 or later"},
            prohibited};
  }
  return {{"old_driver", {.cuda = 12030}, "driver", "driver is too old.* up to 12.3.* driver 550 or later"},
          {"old_card", {.card = kM60}, "gpus", "M60 is too old.* sm_52.* sm_60 or later"},
          prohibited};
}

class UnusableGpu : public ::testing::TestWithParam<Unusable> {};
INSTANTIATE_TEST_SUITE_P(, UnusableGpu, ::testing::ValuesIn(unusable_machines()),
                         ::testing::PrintToStringParamName());

TEST_P(UnusableGpu, TheLogStatusAndDoctorSayWhyTheDaemonFellBackToTheCpu) {
  Machine machine(GetParam().machine);
  const auto names_the_cause = ContainsRegex(GetParam().cause);
  EXPECT_THAT(machine.start({"--no-standby"}, "auto").log(), names_the_cause);
  EXPECT_EQ(machine.connect().device().kind, "host");
  EXPECT_THAT(machine.gantry({"status"}), ContainsRegex("warning +no GPU is usable.*" + GetParam().cause));
  EXPECT_THAT(nlohmann::json::parse(machine.gantry({"status", "--json"})).at("no_gpu").get<std::string>(),
              names_the_cause);
  EXPECT_THAT(detail_of(machine.doctor(), "daemon-gpu"), names_the_cause);
}

TEST_P(UnusableGpu, AskingForCudaFailsWithTheCause) {
  const Machine machine(GetParam().machine);
  EXPECT_THAT(LocalDaemon::start("cuda").status().message(), ContainsRegex(GetParam().cause));
  const nlohmann::json report = machine.doctor("cuda", 1);
  EXPECT_THAT(detail_of(report, GetParam().failed_check), ContainsRegex(GetParam().cause));
  EXPECT_EQ(report.at("checks").at(GetParam().failed_check).at("ok"), false);
}

TEST(FullGpu, TheDoctorSaysWhyItsOwnDaemonFellBackThoughDriverAndCardAreFine) {
  const Machine machine({});
  machine.take_memory(kL4.memory_bytes);
  const std::string printed = machine.gantry({"doctor"});
  EXPECT_THAT(printed, ContainsRegex("ok +gpus"));
  EXPECT_THAT(printed, ContainsRegex("missing +daemon-gpu .*CUDA_ERROR_OUT_OF_MEMORY"));
  EXPECT_THAT(printed, HasSubstr("No GPU is usable"));
}

TEST(MigInstance, AClientFindsTheDaemonsInstanceAndMapsABuffer) {
  Machine machine({.mode = "mig"});
  machine.start();
  Client client = machine.connect();
  const auto buffer = must(client.buffer<int>(1));
  ASSERT_OK(client.write(buffer, std::vector{7}));
  const MappedBuffer mapped = must(client.map(buffer));
  EXPECT_EQ(mapped.cuda_device, 0);
  EXPECT_EQ(*static_cast<const int*>(mapped.data.get()), 7);
}

TEST(DeviceMemory, StatusAndTopShowAllThatTheDriverCounts) {
  Machine machine({});
  machine.take_memory(std::uint64_t{3} << 30);
  machine.start();
  Client client = machine.connect();
  const auto buffer = must(client.buffer<char>(46 << 20));
  const std::uint64_t expected = (std::uint64_t{3} << 30) + kContextBytes + (46 << 20);
  EXPECT_TRUE(
      testing::eventually([&] { return machine.status().devices(0).driver_used_bytes() == expected; }));
  EXPECT_THAT(machine.gantry({"top", "--count", "1", "--interval", "20ms"}),
              HasSubstr("46.0 MiB in buffers, 3.6 GiB of 22.0 GiB in use"));
}

TEST(DeviceMemory, StatusAnswersWithTheLastFigureWhileTheWorkerIsStopped) {
  Machine machine({});
  machine.start();
  ASSERT_TRUE(
      testing::eventually([&] { return machine.status().devices(0).driver_used_bytes() == kContextBytes; }));
  const auto worker = static_cast<pid_t>(machine.status().domains(0).worker_pid());
  kill(worker, SIGSTOP);
  machine.take_memory(1 << 20);
  // The daemon keeps a figure for a quarter of a second before it asks again.
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_EQ(machine.status().devices(0).driver_used_bytes(), kContextBytes);
  kill(worker, SIGCONT);
  EXPECT_TRUE(testing::eventually(
      [&] { return machine.status().devices(0).driver_used_bytes() == kContextBytes + (1 << 20); }));
}

}  // namespace
}  // namespace gantry::stand_in
