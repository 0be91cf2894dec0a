#include "bench/calls/served_model.h"

#include <csignal>
#include <future>

#include "client/examples/model.h"
#include "client/src/internals.h"

namespace gantry::bench {

using namespace std::chrono_literals;

Result<std::string> questions_file(const Bench& bench) {
  std::string file = bench.daemon.folder() / "questions";
  if (!std::filesystem::exists(file))
    GANTRY_TRY(Questions::save({example::Weights::seeded(1), 1, bench.direct != nullptr ? 64U : 4U}, file));
  return file;
}

Result<std::unique_ptr<ServedModel>> ServedModel::start(const Bench& bench) {
  auto daemon = bench.start_warm_daemon();
  GANTRY_TRY(daemon);
  auto served = std::make_unique<ServedModel>(bench, std::move(daemon).value());
  GANTRY_TRY(move_into(served->questions_, questions_file(bench)));
  GANTRY_TRY(served->limited_to(30s, [&] { return served->save_and_publish(); }));
  return served;
}

Status ServedModel::save_and_publish() {
  auto gpu = connect(daemon_.options());
  GANTRY_TRY(gpu);
  const std::size_t largest = bench_.direct != nullptr ? 256 : bench_.quick ? 1 : 4;
  GANTRY_TRY(example::save_model(*gpu, example::Weights::seeded(1), largest, file_));
  return gpu->publish(name_, file_).status();
}

void ServedModel::turn_to(std::string name, std::string file, std::string questions) {
  name_ = std::move(name);
  file_ = std::move(file);
  questions_ = std::move(questions);
}

Tenants ServedModel::callers(const std::string& how) {
  return {bench_, Peer::in_role("tenant", {"model", how, daemon_.options().runtime_dir, questions_, name_}),
          daemon_.process().pid()};
}

Status ServedModel::limited_to(Duration limit, const std::function<Status()>& work) {
  std::promise<void> ended;
  auto killed = std::async(std::launch::async, [&, end = ended.get_future()] {
    if (end.wait_for(bench_.limit(limit)) == std::future_status::ready) return false;
    daemon_.process().kill(SIGKILL);
    return true;
  });
  const Status outcome = work();
  ended.set_value();
  if (outcome.ok()) return {};
  return error(outcome.code(), "{}{}\nIts daemon's log:\n{}", killed.get() ? "out of time: " : "",
               outcome.message(), daemon_.log());
}

Status ServedModel::publish() {
  return limited_to(10s, [&]() -> Status {
    auto gpu = connect(daemon_.options());
    GANTRY_TRY(gpu);
    return gpu->publish(name_, file_).status();
  });
}

Result<v1::ModelInfo> ServedModel::info() {
  v1::ListModelsResponse list;
  GANTRY_TRY(limited_to(5s, [&] { return move_into(list, detail::list_models(daemon_.options())); }));
  const auto found = std::ranges::find(list.models(), name_, &v1::ModelInfo::name);
  if (found == list.models().end()) return error(Code::kNotFound, "the daemon does not list '{}'", name_);
  return *found;
}

Status ServedModel::report_sizes(std::string_view prefix) {
  const auto model = info();
  GANTRY_TRY(model);
  for (const v1::SizeTime& size : model->sizes()) {
    bench_.report.add_figure(fmt::format("{}_{}_us", prefix, size.rows()), 1e6 * size.seconds(),
                             fmt::format("a pass alone; {:.1f} among others", 1e6 * size.shared_seconds()));
  }
  return {};
}

Result<Timing> ServedModel::report_run(Tenants& callers, const std::string& name, const Traffic& traffic) {
  const auto before = info();
  GANTRY_TRY(before);
  GANTRY_TRY(callers.report(name, traffic));
  Timing timing = bench_.report[name];
  const auto after = info();
  GANTRY_TRY(after);

  // A swap starts the totals again.
  const v1::ModelTotals old =
      after->generation() == before->generation() ? before->totals() : v1::ModelTotals();
  const v1::ModelTotals& now = after->totals();
  const auto rows = static_cast<double>(now.rows() - old.rows());
  const auto passes = static_cast<double>(std::max<std::uint64_t>(now.passes() - old.passes(), 1));
  const auto padding = static_cast<double>(now.padding_rows() - old.padding_rows());
  std::string key = name + "_per_second";
  std::ranges::replace(key, '/', '_');
  bench_.report.add_figure(
      key, timing.per_second(),
      fmt::format("rows; a pass: {:.1f} rows, {:.0f}% padding, {:.0f} us, queued {:.0f} us", rows / passes,
                  100 * padding / std::max(rows + padding, 1.0),
                  1e6 * (now.pass_seconds() - old.pass_seconds()) / passes,
                  1e6 * (now.queue_seconds() - old.queue_seconds()) / passes));
  return timing;
}

}  // namespace gantry::bench
