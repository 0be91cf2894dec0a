// gantry-churn DEVICE: puts 2,000 variants through a cap of 16 and makes 1,000 reloads under load, each to
// new code, and fails if a result is wrong or the daemon's memory has grown.
#include <future>
#include <list>

#include "bench/soak/footprint.h"
#include "client/src/internals.h"
#include "client/src/local_daemon.h"
#include "common/clock.h"
#include "common/cpus.h"
#include "common/errors.h"

namespace gantry::soak {
namespace {

constexpr int kClients = 8;
constexpr int kWarmUpRounds = 16;
constexpr int kRounds = 125;  // Each has two new variants and a reload, for each client.

std::string adder(std::string_view amount) {
  return fmt::format("__global__ void add(long long* sum) {{ *sum += {}; }}", amount);
}

class Churner {
 public:
  Churner(Client client, int first_number) : client_(std::move(client)), number_(first_number) {}

  Status run(int rounds) {
    while (rounds-- > 0) {
      Batch batch;
      for (int i = 0; i < 2; ++i) {
        batch.launch(varied_, sum_, ++number_);
        expected_ += number_;
      }
      client_.submit(batch);
      batch.clear();
      batch.launch(reloaded_, sum_);
      for (int i = 0; i < 4; ++i, expected_ += amount_) client_.submit(batch);
      amount_ = ++number_;
      GANTRY_TRY(client_.reload(reloaded_, adder(std::to_string(amount_))));
    }
    std::array<std::int64_t, 1> sum{};
    GANTRY_TRY(client_.read(sum_, sum));
    return sum[0] == expected_ ? Status()
                               : error(Code::kDataLoss, "the sum is {}, not {}", sum[0], expected_);
  }

 private:
  Client client_;
  Kernel varied_ =
      client_.kernel({.code = adder("K"), .entry = "add", .params = {"ptr sum", "const i32 K"}}).value();
  Kernel reloaded_ = client_.kernel({.code = adder("0"), .entry = "add", .params = {"ptr sum"}}).value();
  Buffer<std::int64_t> sum_ = client_.buffer<std::int64_t>(1).value();
  int number_;
  int amount_ = 0;
  std::int64_t expected_ = 0;
};

// With the clients still connected, so that their site tables count.
Result<Footprint> churn_and_measure(std::list<Churner>& churners, int rounds, detail::LocalDaemon& daemon) {
  std::list<std::future<Status>> runs;
  for (Churner& churner : churners)
    runs.push_back(std::async(std::launch::async, &Churner::run, &churner, rounds));
  for (auto& run : runs) GANTRY_TRY(run.get());

  const auto status = detail::get_status(daemon.options());
  GANTRY_TRY(status);
  auto footprint = footprint_of(daemon.process().pid(), "supervisor");
  GANTRY_TRY(footprint);
  const auto worker = footprint_of(static_cast<pid_t>(status->domains(0).worker_pid()), "worker");
  GANTRY_TRY(worker);
  footprint->insert(footprint->end(), worker->begin(), worker->end());
  if (status->device().kind() == "cuda") {
    const auto gpu = device_memory();
    GANTRY_TRY(gpu);
    footprint->push_back(*gpu);
  }
  fmt::print("{} compiles so far, {} variants loaded\n", status->compiles(), status->variants());
  return footprint;
}

Status churn(const std::string& device) {
  auto daemon = detail::LocalDaemon::start(device, {"--max-variants", "16", "--no-standby", "--compilers",
                                                    std::to_string(std::max(3, usable_cpus()))});
  GANTRY_TRY(daemon);
  std::list<Churner> churners;
  for (int i = 0; i < kClients; ++i) {
    auto client = connect(daemon->options());
    GANTRY_TRY(client);
    churners.emplace_back(std::move(client).value(), i * 1000);
  }
  const auto before = churn_and_measure(churners, kWarmUpRounds, *daemon);
  GANTRY_TRY(before);
  const auto after = churn_and_measure(churners, kRounds, *daemon);
  GANTRY_TRY(after);
  for (std::size_t i = 0; i < before->size(); ++i) {
    fmt::print("{:<36} {:>10} {:>10}\n", (*before)[i].name, (*before)[i].value, (*after)[i].value);
  }
  return check_growth(*before, *after);
}

}  // namespace
}  // namespace gantry::soak

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) {
    fmt::print(stderr, "usage: gantry-churn auto|cuda|host\n");
    return 2;
  }
  const gantry::Status status = gantry::soak::churn(argv[1]);
  fmt::print("{}\n", status.to_string());
  return status.ok() ? 0 : 1;
}
