// One of the processes of callers.h. It says "ready", and then answers each line that starts with "run".
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <thread>

#include "bench/calls/callers.h"
#include "bench/calls/infer_caller.h"
#include "common/runtime_dir.h"
#include "common/text.h"

namespace gantry::bench {
namespace {

using CallFunction = std::function<Status(Questions&, Waiting)>;

// A caller's part in a CallRun. It calls from `begin`, and counts the calls that are due from `start` to
// `end`.
struct CallOrder {
  std::size_t rows = 0;
  int waiting = 0;
  double rate = 0;
  Duration::rep begin = 0, start = 0, end = 0;
};

bool told_to_stop() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) != 0;
}

// Gives the time at which the last call ended, and then each counted call's duration, in the clock's ticks.
Result<std::string> follow_order(const CallOrder& order, Questions& questions, const CallFunction& call) {
  const TimePoint start{Duration(order.start)};
  const TimePoint end{Duration(order.end)};
  std::mt19937 random(getpid() ^ order.begin);
  std::exponential_distribution<double> gap;
  std::vector<Duration::rep> times;
  times.reserve(1 << 14);
  TimePoint done{};
  for (TimePoint due{Duration(order.begin)}; due < end;) {
    questions.deal(order.rows);
    std::this_thread::sleep_until(due);
    GANTRY_TRY(call(questions, static_cast<Waiting>(order.waiting)));
    done = Clock::now();
    GANTRY_TRY(questions.check());
    if (due >= start) times.push_back((done - due).count());
    if (end == TimePoint::max() && told_to_stop()) break;
    const double seconds = order.rate > 0 ? gap(random) / order.rate : 0;
    due = order.rate > 0 ? due + std::chrono::round<Duration>(std::chrono::duration<double>(seconds)) : done;
  }
  std::string line = std::to_string(done.time_since_epoch().count());
  for (const Duration::rep time : times) fmt::format_to(std::back_inserter(line), " {}", time);
  return line;
}

Status follow_orders(const std::string& file, const CallFunction& call) {
  auto questions = Questions::load(file, getpid());
  GANTRY_TRY(questions);
  // A sleep that ends late would count against the daemon.
  prctl(PR_SET_TIMERSLACK, 1);
  // told_to_stop() would not see a line that lies in a buffer.
  std::setvbuf(stdin, nullptr, _IONBF, 0);
  print_line("ready");
  for (std::string word; std::cin >> word && word != "end";) {
    CallOrder order;
    if (word == "run")
      std::cin >> order.rows >> order.waiting >> order.rate >> order.begin >> order.start >> order.end;
    std::cin.ignore();
    if (word != "run") continue;
    const auto outcome = follow_order(order, *questions, call);
    print_line(outcome.ok() ? *outcome : printable(outcome.status().to_string()));
  }
  return {};
}

Status call_own_graphs(const std::string& file, bool under_mps, const std::string& target,
                       const std::string& cache) {
  const auto direct = Direct::open(target, cache);
  GANTRY_TRY(direct);
  if ((*direct)->under_mps() != under_mps)
    return error(Code::kFailedPrecondition, "a caller is {}under MPS", under_mps ? "not " : "");
  const auto graphs = GraphCaller::open(**direct, kCallRows);
  GANTRY_TRY(graphs);
  return follow_orders(file, std::bind_front(&GraphCaller::call, *graphs));
}

}  // namespace

// Takes how to call, and the file of questions. After "model" or "infer" come the runtime directory and the
// model's name, and after "mps" or "apart" the target and a folder for compiled code.
Status play_caller(RoleArguments arguments) {
  if (arguments.size() != 4) return invalid("a caller takes 4 arguments");
  const std::string& file = arguments[1];
  if (arguments[0] == "mps" || arguments[0] == "apart")
    return call_own_graphs(file, arguments[0] == "mps", arguments[2], arguments[3]);
  if (arguments[0] == "infer") {
    const auto folder = RuntimeDir::find(arguments[2]);
    GANTRY_TRY(folder);
    const auto infer = infer_caller("unix:" + folder->grpc_socket().string(), arguments[3]);
    return follow_orders(file, [&](Questions& questions, Waiting) { return infer(questions); });
  }
  auto gpu = connect({.runtime_dir = arguments[2]});
  GANTRY_TRY(gpu);
  auto model = gpu->model(arguments[3]);
  GANTRY_TRY(model);
  return follow_orders(file, [&](Questions& questions, Waiting) {
    return model->call(questions.inputs(), questions.outputs());
  });
}

}  // namespace gantry::bench
