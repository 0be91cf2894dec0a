// One of the processes of tenants.h, and the kinds of work that it can do.
#include <unistd.h>

#include "bench/calls/graph_caller.h"
#include "bench/calls/infer_caller.h"
#include "bench/paced.h"
#include "bench/scenarios/chain_work.h"
#include "bench/scenarios/scenarios.h"
#include "bench/tenants/orders.h"
#include "client/examples/network.h"
#include "common/runtime_dir.h"

namespace gantry::bench {
namespace {

// `direct` is null for a client of the daemon.
Status run_chains(const Contender& chain, Direct* direct) {
  GANTRY_TRY(chain.prepare(0));
  if (direct == nullptr) {
    GANTRY_TRY(warm_up(chain));
    GANTRY_TRY(chain.prepare(0));
  }
  return obey_orders({.call = [&](const PassWay& way) -> Status {
                        GANTRY_TRY(chain.issue(0));
                        return direct != nullptr ? direct->wait(way.wait) : chain.wait();
                      },
                      .check_run = [&]() -> Status {
                        GANTRY_TRY(chain.check(0));
                        return chain.prepare(0);
                      }});
}

// Each call has new questions, and every answer is checked. It has as many rows as the order says, unless
// `choose_rows` is set.
Status ask_questions(const std::string& file, const std::function<Status(Questions&, const PassWay&)>& call,
                     const std::function<std::size_t()>& choose_rows = {}) {
  auto questions = Questions::load(file, getpid());
  GANTRY_TRY(questions);
  return obey_orders({.deal = [&](std::size_t rows) { questions->deal(choose_rows ? choose_rows() : rows); },
                      .call = [&](const PassWay& way) { return call(*questions, way); },
                      .check_call = [&] { return questions->check(); }});
}

// Passes of 1, 4, 16 and 64 positions come at random, each size half as often as the one before it.
Status run_mixed_passes(Client& gpu, const std::string& file) {
  const auto ladder = example::ladder_for(gpu.device().kind == "cuda" ? 64 : 1);
  const auto network = example::Network::load(gpu, example::Weights::seeded(1), ladder);
  GANTRY_TRY(network);
  std::vector<double> shares;
  for (const example::Rung& rung : ladder) {
    shares.push_back(shares.empty() ? 1 : shares.back() / 2);
    // The benchmark ends a tenant that does not become ready.
    for (bool replayed = false; !replayed;)
      GANTRY_TRY(move_into(replayed, is_replayed(gpu, *network->pass(rung.positions).value())));
  }
  std::mt19937 random(getpid());
  std::discrete_distribution<std::size_t> choice(shares.begin(), shares.end());
  return ask_questions(
      file,
      [&](Questions& questions, const PassWay& /*way*/) -> Status {
        const std::size_t rows = questions.positions().size();
        std::ranges::copy(questions.positions(), network->positions().begin());
        GANTRY_TRY(gpu.submit(*network->pass(rows).value()).wait());
        std::ranges::copy(network->evaluations().first(rows), questions.evaluations().begin());
        return {};
      },
      [&] { return ladder[choice(random)].positions; });
}

Status work_through_daemon(const std::string& work, const ConnectOptions& options, RoleArguments rest) {
  auto gpu = connect(options);
  GANTRY_TRY(gpu);
  if (work == "mixed" && rest.size() == 1) return run_mixed_passes(*gpu, rest[0]);
  if (work == "model" && rest.size() == 2) {
    auto model = gpu->model(rest[1]);
    GANTRY_TRY(model);
    return ask_questions(rest[0], [&](Questions& questions, const PassWay& /*way*/) {
      return model->call(questions.inputs(), questions.outputs());
    });
  }
  if (work != "chain") return invalid("a client cannot do '{}' with these arguments", work);
  const auto chain = chain_through(*gpu, {}, work);
  GANTRY_TRY(chain);
  return run_chains(*chain, nullptr);
}

Status infer_through_daemon(const std::string& runtime_dir, RoleArguments rest) {
  if (rest.size() != 2) return invalid("a client of ModelInfer takes its questions and a model's name");
  const auto folder = RuntimeDir::find(runtime_dir);
  GANTRY_TRY(folder);
  const auto infer = infer_caller("unix:" + folder->grpc_socket().string(), rest[1]);
  return ask_questions(rest[0],
                       [&](Questions& questions, const PassWay& /*way*/) { return infer(questions); });
}

Status work_in_process(const std::string& work, Direct& direct, RoleArguments rest) {
  if (work == "model" && rest.size() == 1) {
    const auto graphs = GraphCaller::open(direct, kCallRows);
    GANTRY_TRY(graphs);
    return ask_questions(rest[0], std::bind_front(&GraphCaller::call, *graphs));
  }
  if (work != "chain" && work != "loop")
    return invalid("a baseline cannot do '{}' with these arguments", work);
  const auto chain = chain_in_process(direct, work == "loop" ? Launcher::kLoop : Launcher::kGraph, {}, work);
  GANTRY_TRY(chain);
  return run_chains(*chain, &direct);
}

}  // namespace

// Takes the work: "chain", "model", "mixed", or "loop" for the chain without a graph. Then come "shm", "grpc"
// or "infer" and a runtime directory, or else "mps" or "apart", a target and a folder for compiled code.
// "model" and "mixed" then take a file of questions, and through the daemon "model" also takes the model's
// name.
Status play_tenant(RoleArguments arguments) {
  const std::string& how = arguments[1];
  if (how == "infer") return infer_through_daemon(arguments[2], arguments.subspan(3));
  if (how == "shm" || how == "grpc") {
    const Transport transport = how == "shm" ? Transport::kSharedMemory : Transport::kGrpc;
    return work_through_daemon(arguments[0], {.runtime_dir = arguments[2], .transport = transport},
                               arguments.subspan(3));
  }
  if (arguments.size() < 4) return invalid("a tenant without the daemon takes at least 4 arguments");
  const auto direct = Direct::open(arguments[2], arguments[3]);
  GANTRY_TRY(direct);
  if ((*direct)->under_mps() != (how == "mps"))
    return error(Code::kFailedPrecondition, "a tenant {} under MPS", how == "mps" ? "is not" : "is");
  return work_in_process(arguments[0], **direct, arguments.subspan(4));
}

}  // namespace gantry::bench
