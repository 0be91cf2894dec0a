// gantry::tune() against a daemon. A slow candidate naps for milliseconds, so that the winner is certain.
#include <boost/crc.hpp>
#include <thread>

#include "tests/cache/cache_fixture.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Stage = TuneProgress::Stage;

constexpr int kSlow = 30;

// A client with a buffer of ones, and a kernel that adds to it in place after a nap.
struct Adder {
  explicit Adder(const ConnectOptions& options) : gpu(must(gantry::connect(options))) {
    EXPECT_OK(gpu.write(x, std::vector<float>(4, 1)));
  }

  static KernelSpec spec() {
    return {.code = R"(__global__ void add(float* x, float amount, int ms) {
                         static_assert(MODE >= 0, "no such mode");
                         if (ms < 0) __trap();
                         for (int i = 0; i < ms; ++i) __nanosleep(1000000);
                         x[threadIdx.x] += amount;
                       })",
            .entry = "add",
            .params = {"ptr x", "f32 amount", "i32 ms", "const i32 MODE"}};
  }

  // A negative time faults, and a negative mode does not compile.
  Launch add(int ms, float amount = 1, int mode = 0) {
    return candidates.emplace_back().launch(kernel, x, amount, ms, mode).block(4);
  }

  Client gpu;
  Kernel kernel = must(gpu.kernel(spec()));
  Buffer<float> x = must(gpu.buffer<float>(4));
  std::vector<Batch> candidates;
};

// Another client, which submits a batch after each pause until it is destroyed.
class Neighbour {
 public:
  Neighbour(const ConnectOptions& options, int nap_ms, std::chrono::milliseconds pause)
      : gpu_(must(gantry::connect(options))), nap_(must(gpu_.kernel(nap_spec()))) {
    batch_.launch(nap_, nap_ms);
    run(gpu_, batch_);
    thread_ = std::jthread([this, pause](const std::stop_token& stop) {
      // Without a pause, a second batch is always queued behind the one that runs.
      for (Ticket last = gpu_.submit(batch_); !stop.stop_requested(); std::this_thread::sleep_for(pause))
        EXPECT_OK(std::exchange(last, gpu_.submit(batch_)).wait());
    });
  }

 private:
  Client gpu_;
  Kernel nap_;
  Batch batch_;
  std::jthread thread_;
};

class Tune : public CacheTest {
 protected:
  Result<Tuning> try_tuning(Client& gpu, std::span<const Batch> candidates, TuneOptions given = {}) {
    if (given.store_dir.empty()) given.store_dir = path("store");
    return tune(gpu, candidates, given);
  }
  Tuning tuned(Adder& adder, const TuneOptions& given = {}) {
    return must(try_tuning(adder.gpu, adder.candidates, given));
  }
  std::filesystem::path stored_file() const { return *std::filesystem::directory_iterator(path("store")); }
};
INSTANTIATE_TEST_SUITE_P(, Tune, each_device(), ::testing::PrintToStringParamName());

class TuneOverEachTransport : public Tune {};
INSTANTIATE_TEST_SUITE_P(, TuneOverEachTransport, every_setting(), ::testing::PrintToStringParamName());

TEST_P(TuneOverEachTransport, TheFastestWinsAndTheClientsBuffersDoNotChange) {
  Adder adder(options());
  for (const int ms : {kSlow, 0, 2 * kSlow}) adder.add(ms);
  std::vector<Stage> ended;
  const Tuning tuning = tuned(adder, {.progress = [&](const TuneProgress& progress) {
                                if (progress.done == progress.total) ended.push_back(progress.stage);
                                return true;
                              }});
  EXPECT_EQ(tuning.best, 1);
  for (const TunedCandidate& candidate : tuning.candidates) EXPECT_OK(candidate.status);
  EXPECT_LT(tuning.candidates[1].time, tuning.candidates[0].time);
  EXPECT_TRUE(tuning.candidates[1].finalist);
  EXPECT_FALSE(tuning.candidates[2].finalist);
  EXPECT_THAT(tuning.warnings, IsEmpty());
  EXPECT_THAT(ended, ElementsAre(Stage::kCompiling, Stage::kChecking, Stage::kTiming, Stage::kFinals));
  std::vector<float> values(4);
  ASSERT_OK(adder.gpu.read(adder.x, values));
  EXPECT_THAT(values, Each(1));
  EXPECT_GT(metric("gantry_replays_total"), 0);
}

TEST_P(TuneOverEachTransport, EveryRunStartsFromTheOriginalContents) {
  Client gpu = connect();
  const Kernel once = must(gpu.kernel({.code = R"(__global__ void once(int* device, int* host) {
                                                    if (device[700000]++ != 7 || (*host)++ != 8) __trap();
                                                  })",
                                       .entry = "once",
                                       .params = {"ptr device", "ptr host"}}));
  const auto device = must(gpu.buffer<int>(1 << 20));
  const auto host = must(gpu.host_buffer<int>(1));
  ASSERT_OK(gpu.write(device.view(700000), std::array{7}));
  host.span()[0] = 8;
  std::vector<Batch> candidates(2);
  for (Batch& batch : candidates) batch.launch(once, device, host);
  for (const TunedCandidate& candidate : must(try_tuning(gpu, candidates)).candidates)
    EXPECT_OK(candidate.status);
  EXPECT_EQ(host.span()[0], 8);
}

TEST_P(TuneOverEachTransport, EachKindOfBadCandidateIsDroppedWithItsReason) {
  Adder adder(options());
  const Neighbour unharmed(options(), 0, 100ms);
  adder.add(kSlow);
  adder.add(0, 1, -1);
  adder.add(0).block(4096);
  adder.add(-1);
  adder.add(0, 2);
  adder.add(20'000);
  adder.add(0).hint("nothing", 4);
  adder.add(0);
  const Tuning tuning = tuned(adder, {.time_limit = 2s, .patience = 0s});
  EXPECT_EQ(tuning.best, 7);
  const auto& candidates = tuning.candidates;
  EXPECT_OK(candidates[0].status);
  EXPECT_THAT(candidates[1].status.message(), HasSubstr("no such mode"));
  EXPECT_THAT(candidates[2].status.message(), HasSubstr("4096"));
  EXPECT_EQ(candidates[3].status.code(), Code::kAborted);
  EXPECT_THAT(candidates[4].status,
              FailsWith(Code::kDataLoss,
                        "element 0 of the buffer for 'x' of kernel 'add' is 3, and the first "
                        "candidate gave 2"));
  EXPECT_THAT(candidates[5].status, FailsWith(Code::kAborted, "time limit"));
  EXPECT_THAT(candidates[6].status, FailsWith(Code::kInvalidArgument, "'nothing'"));
}

TEST_P(Tune, CandidatesCompileWithoutWaitingForEachOther) {
  Adder adder(options());
  adder.add(0, 1, -1);
  for (int mode = 0; mode < 3; ++mode) adder.add(0, 1, mode);
  // The tuner stands still here before it has waited for any candidate.
  const auto wait_for_all = [&](const TuneProgress& /*progress*/) {
    EXPECT_TRUE(eventually([&] { return metric("gantry_compiles_total") == 4; }));
    return false;
  };
  EXPECT_THAT(try_tuning(adder.gpu, adder.candidates, {.progress = wait_for_all}),
              FailsWith(Code::kCancelled, "stopped"));
  EXPECT_FALSE(std::filesystem::exists(path("store")));
}

TEST_P(Tune, NoCandidateIsDroppedBecauseOthersFillTheQueueOfCompiles) {
  start({"--max-queued-compiles", "1"});
  Adder adder(options());
  for (int i = 0; i < 132; ++i) adder.add(0, 1, i < 128 ? i % 2 : i);
  for (const TunedCandidate& candidate : tuned(adder).candidates) EXPECT_OK(candidate.status);
}

TEST_P(Tune, TheFirstCandidateThatRunsIsTheReference) {
  Adder adder(options());
  adder.add(-1);
  EXPECT_THAT(try_tuning(adder.gpu, adder.candidates), FailsWith(Code::kAborted, "no candidate runs"));
  adder.add(0, 5);
  adder.add(0, 1);
  const Tuning tuning = tuned(adder);
  EXPECT_EQ(tuning.best, 1);
  EXPECT_EQ(tuning.candidates[2].status.code(), Code::kDataLoss);
  EXPECT_THAT(tuning.warnings, ElementsAre(HasSubstr("compared with candidate 1")));
}

TEST_P(Tune, FloatsMayDifferByTheToleranceAndOtherElementsNotAtAll) {
  Client gpu = connect();
  const auto agree = [&]<typename T>(const auto& buffer, T first, T second, std::optional<double> tolerance) {
    std::vector<Batch> candidates(2);
    candidates[0].fill_bytes(buffer, std::as_bytes(std::span(&first, 1)));
    candidates[1].fill_bytes(buffer, std::as_bytes(std::span(&second, 1)));
    return must(try_tuning(gpu, candidates, {.tolerance = tolerance})).candidates[1].status;
  };
  const auto floats = must(gpu.buffer<float>(2));
  ASSERT_OK(gpu.label(floats, "y"));
  const float nan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_OK(agree(floats, 1.F, 1.001F, {}));
  EXPECT_THAT(agree(floats, 1.F, 1.1F, {}), FailsWith(Code::kDataLoss, "element 0 of buffer 'y'"));
  EXPECT_OK(agree(floats, 1.F, 1.1F, 0.1));
  EXPECT_FALSE(agree(floats, 1.F, 1.001F, 0).ok());
  EXPECT_FALSE(agree(floats, 1e-8F, 2e-8F, {}).ok());
  EXPECT_OK(agree(floats, nan, -nan, {}));
  EXPECT_FALSE(agree(floats, 1.F, nan, 1e9).ok());
  EXPECT_FALSE(agree(must(gpu.buffer<int>(2)), 1'000'000, 1'000'001, 0.1).ok());
  EXPECT_THAT(agree(must(gpu.buffer<std::byte>(8)), 1.F, 1.001F, {}),
              FailsWith(Code::kDataLoss, "label the buffer with its type"));
}

TEST_P(Tune, ATypedPointerSaysWhatAnUntypedBufferAndItsCopyHold) {
  Client gpu = connect();
  const Kernel set =
      must(gpu.kernel({.code = "#include <cuda_fp16.h>\n"
                               "__global__ void set(__half* y, float v) { *y = __float2half(v); }",
                       .entry = "set",
                       .params = {"ptr<f16> y", "f32 v"}}));
  const auto y = must(gpu.buffer<std::uint16_t>(1));
  const auto out = must(gpu.host_buffer<std::byte>(2));
  std::vector<Batch> candidates;
  for (const float value : {1.F, 1.004F, 1.5F}) {
    candidates.emplace_back().launch(set, y, value);
    candidates.back().copy(y, out);
  }
  const Tuning tuning = must(try_tuning(gpu, candidates));
  EXPECT_OK(tuning.candidates[1].status);
  EXPECT_THAT(tuning.candidates[2].status, FailsWith(Code::kDataLoss, "is 1.5"));
}

TEST_P(Tune, OnlyTheListedOutputsAreComparedAndDamageElsewhereIsUndone) {
  Adder adder(options());
  const auto scratch = must(adder.gpu.buffer<float>(4));
  // Each candidate copies the scratch memory to its output, and then leaves something else in it.
  for (const float litter : {2.F, 3.F, 4.F}) {
    Batch& batch = adder.candidates.emplace_back();
    batch.copy(scratch, adder.x);
    batch.fill(scratch, litter);
  }
  EXPECT_EQ(tuned(adder).candidates[1].status.code(), Code::kDataLoss);
  for (const TunedCandidate& candidate : tuned(adder, {.outputs = {adder.x}}).candidates)
    EXPECT_OK(candidate.status);
}

TEST_P(Tune, ACandidateThatWritesIntoTheNextBufferDoesNotSpoilLaterOnes) {
  Client gpu = connect();
  const Kernel twice = must(gpu.kernel({.code = R"(__global__ void twice(int* y, const int* x, bool stray) {
                                                     *y = 2 * *x;
                                                     if (stray) y[x - y] = 99;
                                                   })",
                                        .entry = "twice",
                                        .params = {"ptr y", "ptr x", "bool stray"}}));
  const auto y = must(gpu.buffer<int>(1));
  const auto x = must(gpu.buffer<int>(1));
  ASSERT_OK(gpu.write(x, std::array{4}));
  std::vector<Batch> candidates;
  for (const bool stray : {false, true, false}) candidates.emplace_back().launch(twice, y, x, stray);
  const Tuning tuning = must(try_tuning(gpu, candidates));
  EXPECT_THAT(tuning.candidates[1].status, FailsWith(Code::kDataLoss, "'x' of kernel 'twice' is 99"));
  EXPECT_OK(tuning.candidates[2].status);
}

TEST_P(Tune, PublishedBuffersAndStoredAddressesReachTheCandidates) {
  Client gpu = connect();
  const int weight = 5;
  const std::array<TensorData, 1> tensors{
      {{"w", ScalarType::kI32, {1}, std::as_bytes(std::span(&weight, 1))}}};
  must(gpu.publish("net", tensors));
  const Published net = must(gpu.open("net"));
  const Kernel follow =
      must(gpu.kernel({.code = R"(__global__ void follow(int** table, const int* w, int more) {
                                                      *table[1] += *w + more;
                                                    })",
                       .entry = "follow",
                       .params = {"ptr table", "ptr w", "i32 more"}}));
  const auto table = must(gpu.buffer<std::uint64_t>(2));
  auto target = must(gpu.buffer<int>(3));
  ASSERT_OK(gpu.write(target, std::array{10, 20, 30}));
  Batch storing;
  storing.fill_addresses(table, {{}, target.view(2)});
  run(gpu, storing);
  std::vector<Batch> candidates;
  for (const int more : {0, 1}) candidates.emplace_back().launch(follow, table, net, more);
  EXPECT_THAT(must(try_tuning(gpu, candidates)).candidates[1].status.message(),
              ::testing::ContainsRegex("element 2 of .* is 36, and the first candidate gave 35"));
  target = {};
  EXPECT_THAT(try_tuning(gpu, candidates), FailsWith(Code::kNotFound, "was released"));
}

TEST_P(Tune, ASecondRunMeasuresNothingUnlessTheWorkHasChanged) {
  const auto with_candidates = [&] {
    auto adder = std::make_unique<Adder>(options());
    for (const int ms : {kSlow, 0}) adder->add(ms);
    adder->add(0, 2);
    return adder;
  };
  const Tuning first = tuned(*with_candidates());
  EXPECT_FALSE(first.from_store);

  const auto again = with_candidates();
  ASSERT_OK(again->gpu.write(again->x, std::array{9.F}));
  const double replays = metric("gantry_replays_total");
  const Tuning second = tuned(*again, {.progress = [](const TuneProgress& /*progress*/) { return false; }});
  EXPECT_TRUE(second.from_store);
  EXPECT_EQ(metric("gantry_replays_total"), replays);
  EXPECT_EQ(second.best, 1);
  EXPECT_EQ(second.candidates[0].time, first.candidates[0].time);
  EXPECT_EQ(second.candidates[2].status.to_string(), first.candidates[2].status.to_string());

  again->candidates.erase(again->candidates.begin());
  EXPECT_FALSE(tuned(*again).from_store);
  EXPECT_FALSE(tuned(*again, {.remeasure = true}).from_store);
  EXPECT_FALSE(tuned(*again, {.tolerance = 0.5}).from_store);
  EXPECT_TRUE(tuned(*again).from_store);
  ASSERT_OK(again->gpu.reload(again->kernel, Adder::spec().code + "\n"));
  EXPECT_FALSE(tuned(*again).from_store);
  again->x = must(again->gpu.buffer<float>(8));
  again->candidates.clear();
  for (const float amount : {1.F, 2.F}) again->add(0, amount);
  EXPECT_FALSE(tuned(*again).from_store);
}

TEST_P(Tune, ADamagedOlderOrUnwritableStoreIsNoError) {
  Adder adder(options());
  adder.add(0);
  tuned(adder);
  const std::string whole = must(read_file(stored_file()));
  const auto flipped_at = [&](std::size_t at) {
    std::string bytes = whole;
    bytes[at] ^= 1;
    return bytes;
  };
  const std::string version_1 =
      "gantry-tuning 1 " + stored_file().filename().string() + "\n0 1\n9 1 0 \"\"\n";
  boost::crc_32_type crc;
  crc.process_bytes(version_1.data(), version_1.size());
  for (const std::string& damaged :
       {std::string(), whole.substr(0, whole.size() / 2), flipped_at(3), flipped_at(whole.size() - 20),
        fmt::format("{}{:08x}\n", version_1, crc.checksum())}) {
    ASSERT_OK(write_file(stored_file(), damaged));
    EXPECT_FALSE(tuned(adder).from_store);
    EXPECT_TRUE(tuned(adder).from_store);
  }
  EXPECT_THAT(tuned(adder, {.store_dir = save("a_file", "")}).warnings, ElementsAre(HasSubstr("not stored")));
}

TEST_P(Tune, TimingsThatAnotherClientDisturbsAreNotStored) {
  Adder adder(options());
  for (const int ms : {3 * kSlow, 0}) adder.add(ms);
  const Neighbour flood(options(), 100, 0ms);
  const Tuning tuning = tuned(adder, {.patience = 20ms});
  EXPECT_TRUE(tuning.disturbed);
  EXPECT_EQ(tuning.best, 1);
  EXPECT_THAT(tuning.warnings, Contains(HasSubstr("not stored")));
  EXPECT_FALSE(std::filesystem::exists(path("store")));
}

TEST_P(Tune, AGameThatTicksLeavesRoomForCleanTimings) {
  Adder adder(options());
  for (const int ms : {2, 0}) adder.add(ms);
  const Neighbour game(options(), 0, 16ms);
  EXPECT_FALSE(tuned(adder, {.patience = 1min}).disturbed);
  EXPECT_TRUE(tuned(adder).from_store);
}

TEST_P(Tune, CandidatesAreNotCheckedEvenIfTheEnvironmentAsksForIt) {
  Adder adder(options());
  setenv("GANTRY_CHECK", "1", 1);
  adder.add(0, std::numeric_limits<float>::quiet_NaN());
  const auto tuning = try_tuning(adder.gpu, adder.candidates);
  unsetenv("GANTRY_CHECK");
  EXPECT_OK(tuning);
}

TEST_P(Tune, MoreCandidatesThanTheDaemonKeepsGraphsForAreAllTimed) {
  Adder adder(options());
  for (int i = 0; i < 140; ++i) adder.add(0).shared_bytes(16 * i);
  for (const TunedCandidate& candidate : tuned(adder).candidates) EXPECT_GT(candidate.time, 0ns);
}

TEST_P(Tune, ItWarnsOfOutputsThatNoCandidateChanges) {
  Adder adder(options());
  adder.add(0, 0);
  EXPECT_THAT(tuned(adder).warnings, ElementsAre(HasSubstr("left the outputs as they were")));
  EXPECT_FALSE(tuned(adder).from_store) << "better inputs must lead to a new measurement";
}

TEST_P(Tune, WrongOptionsAndALackOfDomainsAreErrors) {
  start({"--max-domains", "1"});
  Adder adder(options());
  const auto with = [&](const TuneOptions& given) { return try_tuning(adder.gpu, adder.candidates, given); };
  EXPECT_THAT(with({}), FailsWith(Code::kInvalidArgument, "no candidates"));
  adder.add(0);
  EXPECT_THAT(with({.tolerance = -1}), FailsWith(Code::kInvalidArgument, "tolerance"));
  EXPECT_THAT(with({.time_limit = 0ms}), FailsWith(Code::kInvalidArgument, "time limit"));
  EXPECT_THAT(with({.outputs = {must(adder.gpu.buffer<int>(1))}}),
              FailsWith(Code::kInvalidArgument, "outputs[0]: no candidate uses"));
  EXPECT_THAT(with({.outputs = {adder.x.view(2, 3)}}), FailsWith(Code::kOutOfRange, "outputs[0]"));
  EXPECT_THAT(with({}), FailsWith(Code::kResourceExhausted, "tuning needs a domain of its own"));
}

}  // namespace
}  // namespace gantry::testing
