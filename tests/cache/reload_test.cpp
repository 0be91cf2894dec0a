// `gantry reload`, while clients launch.
#include <csignal>
#include <thread>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

GANTRY_CACHE_SUITE(ReloadCommand);

std::string version(int number) {
  return fmt::format("__global__ void stamp(int* out, int i) {{ GANTRY_ASSUME(i); out[i] = {}; }}\n", number);
}

// A client that runs batches of two variants without a pause, and notes each version that it meets.
class Load {
 public:
  // With `two_handles`, half of the launches go to a second handle, whose code compiles apart.
  explicit Load(Client client, bool two_handles = false) : client_(std::move(client)) {
    if (two_handles) {
      twin_ = must(client_.kernel(
          {.code = version(1), .entry = "stamp", .params = {"ptr out", "i32 i"}, .options = {"-DTWIN"}}));
    }
    for (const int i : kPlaces) batch_.launch(two_handles && i > 3 ? twin_ : kernel_, out_, i);
    EXPECT_OK(client_.specialize(batch_).wait());
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested() && !::testing::Test::HasFailure()) step();
    });
  }

  bool reaches(int number) const {
    return eventually([&] { return latest_ == number || ::testing::Test::HasFailure(); });
  }
  std::vector<int> stop() {
    thread_ = {};
    return seen_;
  }

 private:
  static constexpr std::array kPlaces{1, 2, 3, 6, 5, 10};

  void step() {
    ASSERT_OK(client_.submit(batch_).wait());
    const int number = out_.span()[kPlaces[0]];
    for (const int i : kPlaces) ASSERT_EQ(out_.span()[i], number) << "a batch mixed old and new code";
    if (latest_.exchange(number) != number) seen_.push_back(number);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }

  Client client_;
  Kernel kernel_ =
      must(client_.kernel({.code = version(1), .entry = "stamp", .params = {"ptr out", "i32 i"}}));
  Kernel twin_;
  HostBuffer<int> out_ = must(client_.host_buffer<int>(16));
  Batch batch_;
  std::vector<int> seen_;
  std::atomic<int> latest_ = 0;
  std::jthread thread_;
};

TEST_P(ReloadCommand, EveryHandleSwitchesAndNoBatchFailsOrMixes) {
  ConnectOptions apart = daemon().options(Transport::kGrpc);
  apart.own_domain = true;
  std::array loads{Load(connect()), Load(connect(), true), Load(must(gantry::connect(apart)))};
  for (const Load& load : loads) ASSERT_TRUE(load.reaches(1));
  for (const int number : {2, 3, 2, 1}) {
    EXPECT_EQ(output_of({"reload", "stamp", save("stamp.cu", version(number))}),
              "reloaded 4 handles of stamp\n");
    for (const Load& load : loads) ASSERT_TRUE(load.reaches(number));
  }
  for (Load& load : loads) EXPECT_THAT(load.stop(), ElementsAre(1, 2, 3, 2, 1));
  EXPECT_EQ(status().compiles(), 12);
}

TEST_P(ReloadCommand, ACompileErrorIsPrintedAndTheOldCodeStays) {
  Load load(connect());
  const std::string file = save("edited.cu", "\n__global__ void stamp(int* out, int i) { oops; }");
  Command command = gantry({"reload", "stamp", file});
  EXPECT_EQ(command.exit_status(), 1);
  EXPECT_THAT(command.errors(), ::testing::ContainsRegex("edited.cu.2.*oops"));
  Command json = gantry({"reload", "stamp", file, "--json"});
  EXPECT_EQ(json.exit_status(), 1);
  EXPECT_THAT(json.out(), ::testing::StartsWith(R"({"error": "INVALID_ARGUMENT")"));
  ASSERT_TRUE(load.reaches(1));
  EXPECT_THAT(load.stop(), ElementsAre(1));
}

TEST_P(ReloadCommand, NamesAMissingKernelOrFile) {
  Command no_kernel = gantry({"reload", "stamp", save("stamp.cu", version(1))});
  EXPECT_EQ(no_kernel.exit_status(), 1);
  EXPECT_THAT(no_kernel.errors(), HasSubstr("no client holds a kernel named 'stamp'"));
  Command no_file = gantry({"reload", "stamp", path("absent.cu"), "--watch"});
  EXPECT_EQ(no_file.exit_status(), 2);
  EXPECT_THAT(no_file.errors(), HasSubstr("absent.cu"));
}

TEST_P(ReloadCommand, WatchFollowsEveryWayOfSavingAndOutlivesAnError) {
  using namespace std::chrono_literals;
  Load load(connect());
  ASSERT_TRUE(load.reaches(1));
  const std::string file = save("stamp.cu", version(2));
  Command watch = gantry({"reload", "stamp", file, "--watch", "--json"});
  ASSERT_TRUE(load.reaches(2));

  std::filesystem::rename(save("stamp.cu.new", version(3)), file);
  ASSERT_TRUE(load.reaches(3));

  save("stamp.cu", "");
  std::this_thread::sleep_for(350ms);
  std::filesystem::remove(file);
  std::this_thread::sleep_for(350ms);
  save("stamp.cu", version(4));
  ASSERT_TRUE(load.reaches(4));

  save("stamp.cu", "oops");
  ASSERT_TRUE(eventually([&] { return occurrences(watch.out(), R"({"error")") > 0; }));
  save("stamp.cu", version(2));
  ASSERT_TRUE(eventually([&] { return occurrences(watch.out(), R"({"handles": 1, "epoch")") == 4; }));
  ASSERT_TRUE(load.reaches(2));

  watch.kill(SIGINT);
  EXPECT_EQ(watch.exit_status(), 0);
  EXPECT_EQ(occurrences(watch.out(), R"({"error")"), 1);
  EXPECT_THAT(load.stop(), ElementsAre(1, 2, 3, 4, 2));
}

}  // namespace
}  // namespace gantry::testing
