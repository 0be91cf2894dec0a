// Networks that export_torch has recorded, beside PyTorch's own graphs in process and under MPS.
#include <iterator>
#include <map>
#include <sstream>
#include <thread>

#include "bench/calls/served_model.h"
#include "bench/mps.h"
#include "bench/scenarios/parts.h"
#include "bench/spread.h"
#include "client/src/internals.h"

namespace gantry::bench {

std::span<const EmbeddedFile> pytorch_files();

namespace {

using namespace std::chrono_literals;

// One of the networks of bench/pytorch/rival.py.
class TorchNetwork {
 public:
  TorchNetwork(const Bench& bench, std::string name)
      : bench_(bench),
        name_(std::move(name)),
        folder_(bench.torch.folder.empty() ? bench.daemon.folder() : bench.torch.folder) {}

  // The keys of the tower, which has the goals, start with "torch".
  std::string prefix() const { return name_ == "tower" ? "torch" : name_; }
  std::string key(std::string_view rest) const { return fmt::format("{}_{}", prefix(), rest); }
  std::string file(std::string_view extension) const {
    return folder_ / fmt::format("{}.{}", name_, extension);
  }

  Result<std::vector<std::string>> command(const std::string& role) const {
    for (const EmbeddedFile& script : pytorch_files())
      GANTRY_TRY(write_file(bench_.daemon.folder() / script.name, script.text));
    return std::vector<std::string>{"python3", bench_.daemon.folder() / "rival.py", role, name_, folder_};
  }

 private:
  const Bench& bench_;
  std::string name_;
  std::filesystem::path folder_;
};

// PyTorch compiles and loads much when it starts.
constexpr Duration kPythonLimit = 5min;

Result<std::vector<double>> numbers_in(const Result<std::string>& line) {
  GANTRY_TRY(line);
  std::istringstream words(*line);
  std::vector<double> numbers{std::istream_iterator<double>(words), {}};
  if (numbers.empty()) return error(Code::kAborted, "PyTorch's process said '{}'", *line);
  return numbers;
}

Result<std::vector<double>> ask_rival(Peer& rival, const std::string& order) {
  GANTRY_TRY(rival.say(order));
  return numbers_in(rival.hear(Clock::now() + kPythonLimit));
}

Status export_unless_kept(const Bench& bench, const TorchNetwork& network) {
  if (!std::filesystem::exists(network.file("model"))) {
    const auto command = network.command("export");
    GANTRY_TRY(command);
    auto python = Peer::start(*command);
    GANTRY_TRY(python);
    const auto seconds = numbers_in(python->hear(Clock::now() + kPythonLimit));
    GANTRY_TRY(seconds);
    bench.report.add_figure(network.key("export_s"), seconds->front(), "for five sizes");
  }
  bench.report.add_figure(network.key("file_mib"),
                          static_cast<double>(std::filesystem::file_size(network.file("model"))) / (1 << 20),
                          "the model's file");
  return {};
}

// Publishes the network, first with code that is new to the daemon and then several times more, while a
// bystander calls the example's model without a pause.
Status report_publishing(const Bench& bench, const TorchNetwork& network, ServedModel& served) {
  Tenants bystander = served.callers();
  served.turn_to("torch", network.file("model"), network.file("questions"));
  std::chrono::duration<double, std::milli> took{};
  const auto publish = [&] {
    const TimePoint start = Clock::now();
    Status published = served.publish();
    took = Clock::now() - start;
    // The old generation is freed a moment later.
    std::this_thread::sleep_for(100ms);
    return published;
  };
  const auto first =
      bystander.run(network.prefix() + "/bystander/new_code", {.calls = calls_of(1), .meanwhile = publish});
  GANTRY_TRY(first);
  bench.report.add_timings({first->timing});
  bench.report.add_figure(network.key("publish_ms"), took.count(), "with code that is new to the daemon");
  bench.report.add_figure(network.key("load_max_us"), first->timing.max_us,
                          "a bystander's slowest call meanwhile");

  std::vector<double> slowest;
  std::vector<double> undisturbed;
  while (slowest.size() < 5) {
    const auto again = bystander.run("", {.calls = calls_of(1), .meanwhile = publish});
    GANTRY_TRY(again);
    const auto quiet =
        bystander.run("", {.calls = calls_of(1), .length = std::chrono::round<Duration>(took)});
    GANTRY_TRY(quiet);
    slowest.push_back(again->timing.max_us);
    undisturbed.push_back(quiet->timing.max_us);
  }
  const Spread swap = median_and_range(slowest);
  bench.report.add_figure(network.key("swap_ms"), took.count(), "to publish weights for the same code");
  bench.report.add_figure(network.key("swap_max_us"), swap.value,
                          fmt::format("a bystander's slowest call meanwhile, the median of 5 ({:.0f} to "
                                      "{:.0f}); {:.0f} with no publishing",
                                      swap.low, swap.high, median_and_range(undisturbed).value));
  return served.report_sizes(network.key("size"));
}

// The lone caller and each of PyTorch's ways take turns.
Status report_lone_caller(const Bench& bench, const TorchNetwork& network, Tenants& callers) {
  const double device_before = bench.device_mib();
  const auto command = network.command("alone");
  GANTRY_TRY(command);
  auto rival = Peer::start(*command);
  GANTRY_TRY(rival);
  GANTRY_TRY(rival->hear(Clock::now() + kPythonLimit));
  bench.report.add_figure(network.key("process_mib"), bench.device_mib() - device_before,
                          "of device memory, for one PyTorch process");
  std::map<std::string, Samples> samples;
  const auto add = [&](const std::string& way, const std::vector<double>& times) {
    Samples& all = samples.try_emplace(way, Samples{.issue = {0}, .total = {}}).first->second;
    all.total.insert(all.total.end(), times.begin(), times.end());
  };
  for (int round = 0; round < bench.schedule.rounds; ++round) {
    const auto ours = callers.run("", {.calls = calls_of(1), .length = 40ms});
    GANTRY_TRY(ours);
    add("gantry", ours->samples.total);
    for (const std::string way : {"graph", "graph_copies_outside", "eager"}) {
      const auto times = ask_rival(*rival, way + " 0.04");
      GANTRY_TRY(times);
      add(way, *times);
    }
  }
  const auto name = [&](std::string_view way) { return fmt::format("{}/{}", network.prefix(), way); };
  for (auto& [way, times] : samples) bench.report.add_timings({times.summary(name(way))});
  const auto median = [&](const std::string& timing) { return bench.report[timing].median_us; };
  bench.report.add_ratio(network.key("vs_graph"), name("gantry"),
                         std::ranges::min({name("graph"), name("graph_copies_outside")}, {}, median));
  bench.report.add_ratio(network.key("vs_eager"), name("gantry"), name("eager"));
  return {};
}

Status measure_network(const Bench& bench, const TorchNetwork& network) {
  GANTRY_TRY(export_unless_kept(bench, network));
  const double device_before = bench.device_mib();
  const auto started = ServedModel::start(bench);
  GANTRY_TRY(started);
  ServedModel& served = **started;
  GANTRY_TRY(report_publishing(bench, network, served));
  bench.show_news();
  Parts parts(bench);
  Tenants callers = served.callers();
  for (const std::size_t count : {48, 256}) {
    const std::string name = fmt::format("{}/{}", network.prefix(), count);
    parts.ended(name, served
                          .report_run(callers, name,
                                      {.tenants = count, .calls = calls_of(1), .length = bench.span(400ms)})
                          .status());
  }
  bench.report.add_figure(network.key("device_mib"), bench.device_mib() - device_before,
                          "for the daemon, the model and 256 callers");
  parts.ended(network.key("vs_graph"), report_lone_caller(bench, network, callers));
  return parts.outcome();
}

Status measure_network_under_mps(const Bench& bench, const TorchNetwork& network) {
  const double device_before = bench.device_mib();
  const auto mps = Mps::start();
  GANTRY_TRY(mps);
  const auto command = network.command("crowd");
  GANTRY_TRY(command);
  auto rivals = Peer::start(mps->wrap(*command));
  GANTRY_TRY(rivals);
  GANTRY_TRY(rivals->hear(Clock::now() + kPythonLimit));
  double best = 0;
  double each_mib = 0;
  const auto status = detail::get_status(bench.daemon.options());
  GANTRY_TRY(status);
  const auto total_mib = static_cast<double>(status->device().memory_bytes() >> 20);
  for (const int count : {1, 8, 16, 32, 48}) {
    if (device_before + count * each_mib > 0.9 * total_mib) {
      bench.report.add_gap(fmt::format("{} under MPS with {} processes", network.prefix(), count),
                           "they would not fit the GPU");
      break;
    }
    double rate = 0;
    std::string tried = "rows";
    for (const char* way : {"graph", "graph_blocking", "graph_copies_outside"}) {
      const auto answer = ask_rival(*rivals, fmt::format("{} 0.2 {}", way, count));
      GANTRY_TRY(answer);
      rate = std::max(rate, answer->front());
      tried += fmt::format("; {} {:.0f}", way, answer->front());
    }
    best = std::max(best, rate);
    each_mib = (bench.device_mib() - device_before) / count;
    bench.report.add_figure(network.key(fmt::format("mps_{}_per_second", count)), rate,
                            fmt::format("{}; {:.0f} MiB of device memory", tried, count * each_mib));
    bench.show_news();
  }
  for (const int count : {48, 256}) {
    if (const auto ours = bench.report.figure(network.key(fmt::format("{}_per_second", count))))
      bench.report.add_figure(network.key(fmt::format("{}_vs_mps", count)), *ours / best, "over MPS's best");
  }
  // The processes end by themselves, and the last to go closes their output.
  GANTRY_TRY(rivals->say("end"));
  static_cast<void>(rivals->hear(Clock::now() + 30s));
  return {};
}

Status for_each_network(const Bench& bench, Status (*measure)(const Bench&, const TorchNetwork&)) {
  if (bench.direct == nullptr) return {};
  auto probe =
      Peer::start({"python3", "-c",
                   "import importlib.util as u; print(int(all(map(u.find_spec, ['torch', 'gantry']))))"});
  if (const auto found = probe.ok() ? probe->hear() : probe.status(); !found.ok() || *found != "1") {
    bench.report.add_gap("torch", "python3 lacks PyTorch, or Gantry's package with the extra [torch]");
    return {};
  }
  Parts parts(bench);
  for (const std::string& name : bench.torch.networks)
    parts.ended(name, measure(bench, TorchNetwork(bench, name)));
  return parts.outcome();
}

}  // namespace

Status run_torch(const Bench& bench) { return for_each_network(bench, measure_network); }
Status run_torch_under_mps(const Bench& bench) { return for_each_network(bench, measure_network_under_mps); }

}  // namespace gantry::bench
