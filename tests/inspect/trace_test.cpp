// What a trace records, and the file that `gantry trace` makes of it.
#include <future>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/inspect/command.h"
#include "tests/support/models.h"

namespace gantry::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

class Tracing : public DaemonTest {
 protected:
  Result<v1::TraceResponse> trace_for(std::chrono::milliseconds duration) {
    v1::TraceResponse whole;
    const Status status =
        detail::call_trace(options(), duration, [&](const auto& part) { whole.MergeFrom(part); });
    return status.ok() ? Result<v1::TraceResponse>(whole) : status;
  }

  std::size_t trace_areas() {
    std::size_t count = 0;
    const auto now = status();
    for (const pid_t pid : {daemon().process().pid(), static_cast<pid_t>(now.domains(0).worker_pid())})
      count +=
          must(read_file("/proc/" + std::to_string(pid) + "/maps")).find("gantry-trace") != std::string::npos
              ? 1
              : 0;
    return count;
  }

  // A trace that was on for all of the work. A slow machine needs a longer one, and gets it.
  v1::TraceResponse trace_of(const std::function<void()>& work) {
    for (auto duration = 1000ms;; duration *= 3) {
      daemon();
      const auto start = std::chrono::steady_clock::now();
      auto tracing = std::async(std::launch::async, [&] { return trace_for(duration); });
      const auto in_time = [&] { return std::chrono::steady_clock::now() - start < duration; };
      EXPECT_TRUE(eventually([&] { return trace_areas() == 2 || !in_time(); }));
      work();
      // Once the worker has answered this, it has seen every end.
      must(detail::get_activity(options()));
      const bool whole = in_time();
      v1::TraceResponse trace = must(tracing.get());
      EXPECT_TRUE(eventually([&] { return trace_areas() == 0; }));
      if (whole) return trace;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Tracing, every_setting(), ::testing::PrintToStringParamName());

// Each call gives source that has not been compiled yet.
KernelSpec fresh_add_spec() {
  static int serial = 0;
  KernelSpec spec = add_spec();
  spec.options = {"-DSERIAL=" + std::to_string(++serial)};
  return spec;
}

TEST_P(Tracing, RecordsEachStepOfAMissAHitAReplayAndARefusal) {
  int runs = 0;
  const v1::TraceResponse trace = trace_of([&] {
    Client client = connect();
    const Kernel add = must(client.kernel(fresh_add_spec()));
    const auto x = must(client.buffer<int>(1));
    Batch batch = batch_of(add, x, 1, 1);
    batch.launch(add, x, 1, 1);
    runs = run_until_replayed(client, batch);
    batch.launch(add, x, 1, 1).block(5000);
    EXPECT_EQ(client.submit(batch).wait().code(), Code::kInvalidArgument);
  });

  ASSERT_EQ(trace.batches_size(), runs + 1);
  for (int i = 0; i < runs; ++i) {
    const v1::TracedBatch& batch = trace.batches(i);
    EXPECT_TRUE(
        std::ranges::is_sorted(std::array{std::uint64_t{1}, batch.submitted_ns(), batch.taken_ns(),
                                          batch.resolved_ns(), batch.launched_ns(), batch.ended_ns()}))
        << batch.DebugString();
    EXPECT_EQ(batch.number(), i + 1);
    EXPECT_EQ(batch.kernel(), "add");
    EXPECT_EQ(batch.launches(), 2);
    EXPECT_EQ(batch.misses(), i == 0 ? 1 : 0);
    EXPECT_EQ(batch.missed_ns() != 0, i == 0);
    EXPECT_EQ(batch.replayed(), i == runs - 1);
  }
  EXPECT_EQ(trace.batches(runs).code(), static_cast<int>(Code::kInvalidArgument));
  EXPECT_EQ(trace.batches(runs).resolved_ns(), 0);

  ASSERT_EQ(trace.compiles_size(), 1);
  const v1::TracedCompile& compile = trace.compiles(0);
  EXPECT_EQ(compile.kernel(), "add");
  EXPECT_TRUE(std::ranges::is_sorted(std::array{trace.batches(0).taken_ns(), compile.start_ns(),
                                                compile.end_ns(), trace.batches(0).resolved_ns()}));
  EXPECT_EQ(compile.client(), trace.batches(0).client());
  EXPECT_EQ(trace.clients().rbegin()->id(), compile.client());
}

TEST_P(Tracing, ABatchThatDoesNotRunIsMarkedDry) {
  const v1::TraceResponse trace = trace_of([&] {
    Client client = connect();
    const Kernel add = must(client.kernel(add_spec()));
    const auto x = must(client.buffer<int>(1));
    const Batch batch = batch_of(add, x, 1, 1);
    EXPECT_OK(client.specialize(batch).wait());
    EXPECT_OK(client.prepare(batch).wait());
    EXPECT_OK(client.submit(batch).wait());
  });
  ASSERT_EQ(trace.batches_size(), 3);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(trace.batches(i).dry(), i < 2);
}

TEST_P(Tracing, KeepsTheBatchThatFaultedAndGoesOnInTheNextWorker) {
  start();
  const v1::TraceResponse trace = trace_of([&] {
    Client client = connect();
    const Kernel trap = must(client.kernel(trap_spec()));
    EXPECT_EQ(client.submit(batch_of(trap, true)).wait().code(), Code::kAborted);
    launch(client, trap, false);
  });
  ASSERT_EQ(trace.batches_size(), 2);
  EXPECT_EQ(trace.batches(0).kernel(), "trap");
  EXPECT_EQ(trace.batches(0).ended_ns(), 0);
  EXPECT_NE(trace.batches(1).ended_ns(), 0);
}

TEST_P(Tracing, ALongOneComesInPartsWithNoBatchMissing) {
  Client client = connect();
  const auto x = must(client.buffer<int>(1));
  Batch batch;
  batch.fill(x, 1);
  const v1::TraceResponse trace = trace_of([&] {
    for (int i = 1; i < 1500; ++i) std::ignore = client.submit(batch);
    EXPECT_OK(client.submit(batch).wait());
  });
  ASSERT_EQ(trace.batches_size(), 1500);
  EXPECT_EQ(trace.batches(1499).number() - trace.batches(0).number(), 1499);
  EXPECT_EQ(trace.batches_left_out(), 0);
}

TEST_P(Tracing, OneIsOnAtATimeAndEndsWithItsCaller) {
  EXPECT_THAT(trace_for(0ms), FailsWith(Code::kInvalidArgument, "from 1 ms to 60 s"));
  EXPECT_THAT(trace_for(61s), FailsWith(Code::kInvalidArgument, "from 1 ms to 60 s"));
  const auto file = daemon().folder() / "trace.json";
  ASSERT_OK(write_file(file, "an earlier trace"));
  const Descriptor nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  Process first =
      start_gantry(daemon(), {"trace", "--duration", "60", "-o", daemon().folder() / "other"}, nowhere.get());
  ASSERT_TRUE(eventually([&] { return trace_areas() == 2; }));
  EXPECT_THAT(run_gantry(daemon(), {"trace", "-o", file}, 1), HasSubstr("another trace is on"));
  EXPECT_EQ(must(read_file(file)), "an earlier trace");
  first = {};
  EXPECT_TRUE(eventually([&] { return trace_areas() == 0; }));
  EXPECT_OK(trace_for(1ms));
}

TEST_P(Tracing, TheFileHasEveryStepAndNoRowOverlapsItself) {
  Client client = connect();
  const auto x = must(client.buffer<int>(1));
  const auto file = daemon().folder() / "trace.json";
  const std::set<std::string> steps{"queued", "resolve", "wait for compile", "compile", "launch",
                                    "replay", "add"};
  std::set<std::string> names;
  nlohmann::json events;
  for (int seconds = 1; seconds < 20 && !std::ranges::includes(names, steps); seconds *= 2) {
    run_gantry(daemon(), {"trace", "--duration", std::to_string(seconds), "-o", file}, 0, [&] {
      const Kernel add = must(client.kernel(fresh_add_spec()));
      const Batch batch = batch_of(add, x, 1, 1);
      for (int i = 0; i < 20; ++i) std::ignore = client.submit(batch);
      run_until_replayed(client, batch);
    });
    events = nlohmann::json::parse(must(read_file(file))).at("traceEvents");
    names.clear();
    for (const auto& event : events) names.insert(event.at("name").get<std::string>());
  }
  EXPECT_THAT(names, IsSupersetOf(steps));

  std::map<int, double> row_ends;
  int open_spans = 0;
  for (const auto& event : events) {
    open_spans += event.at("ph") == "b" ? 1 : event.at("ph") == "e" ? -1 : 0;
    if (event.at("ph") != "X") continue;
    const double start = event.at("ts");
    ASSERT_GE(start, std::exchange(row_ends[event.at("tid")], start + event.at("dur").get<double>()))
        << event;
  }
  EXPECT_EQ(row_ends.size(), 2);
  EXPECT_EQ(open_spans, 0);
}

TEST_P(Tracing, AProfiledBatchHasItsItemsInsideItsSlice) {
  Client client = connect();
  const Kernel add = must(client.kernel(add_spec()));
  const Kernel nap = must(client.kernel(nap_spec()));
  const auto x = must(client.buffer<int>(1));
  Batch batch = batch_of(add, x, 1, 1);
  batch.launch(nap, 1).grid(2);
  batch.launch(add, x, 1, 1);
  run(client, batch);
  const auto file = daemon().folder() / "trace.json";
  std::vector<nlohmann::json> slices;
  for (int seconds = 1; seconds < 20 && slices.size() < 4; seconds *= 2) {
    run_gantry(daemon(), {"trace", "--duration", std::to_string(seconds), "-o", file}, 0,
               [&] { EXPECT_OK(client.submit(batch, {.profile = true}).wait()); });
    const auto trace = nlohmann::json::parse(must(read_file(file)));
    slices.clear();
    for (const auto& event : trace.at("traceEvents")) {
      if (event.at("ph") == "X" &&
          (event.at("args").contains("launches") || event.at("args").contains("index")))
        slices.push_back(event);
    }
  }
  ASSERT_GE(slices.size(), 4);
  const auto end_of = [](const nlohmann::json& slice) {
    return slice["ts"].get<double>() + slice["dur"].get<double>();
  };
  EXPECT_EQ(slices[0]["name"], "add, nap");
  double free_from = slices[0]["ts"];
  for (std::size_t i = 1; i <= 3; ++i) {
    EXPECT_EQ(slices[i]["name"], i == 2 ? "nap" : "add");
    EXPECT_EQ(slices[i]["tid"], slices[0]["tid"]);
    EXPECT_GE(slices[i]["ts"], std::exchange(free_from, end_of(slices[i])));
  }
  EXPECT_LE(free_from, end_of(slices[0]));
  EXPECT_EQ(slices[2]["args"]["grid"][0], 2);
  EXPECT_NEAR(slices[2]["dur"], slices[2]["args"]["time_us"],
              0.1 * slices[2]["args"]["time_us"].get<double>())
      << "the item lies on the batch's clock, so little of it is cut off";
}

TEST_P(Tracing, TheFileHasCallsUnderTheirCallerAndPassesUnderAStation) {
  Client client = connect();
  must(publish_dot(client));
  Model dot = must(client.model("dot"));
  const std::array<float, 6> x{};
  std::array<float, 3> y{};
  const auto file = daemon().folder() / "trace.json";
  const std::string printed = run_gantry(daemon(), {"trace", "--duration", "2", "-o", file}, 0,
                                         [&] { EXPECT_OK(dot.call(x, y, {.size = 8})); });
  EXPECT_THAT(printed, ::testing::ContainsRegex(
                           ": 0 batches, [0-9]+ calls?, [0-9]+ pass(es)? and 0 compiles of 1 client"));

  const auto events = nlohmann::json::parse(must(read_file(file))).at("traceEvents");
  std::map<int, std::string> processes;
  std::set<std::string> seen;
  for (const auto& event : events) {
    const std::string name = event.at("name");
    if (name == "process_name") processes[event.at("pid")] = event.at("args").at("name");
    if (event.at("ph") == "e" || (name != "wait for a pass" && name != "call" && name != "dot")) continue;
    seen.insert(name);
    EXPECT_EQ(event.at("args").at("rows"), 3) << event;
    if (name == "dot") {
      EXPECT_EQ(event.at("args").at("size"), 8);
      EXPECT_EQ(processes[event.at("pid")], "model dot, station");
    } else {
      EXPECT_EQ(event.at("args").at("model"), "dot");
      EXPECT_THAT(processes[event.at("pid")], HasSubstr("test-inspect"));
    }
  }
  EXPECT_EQ(seen.size(), 3);
}

}  // namespace
}  // namespace gantry::testing
