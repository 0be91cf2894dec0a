#include <nlohmann/json.hpp>

#include "client/load/summary.h"

namespace gantry::load {
namespace {

using Json = nlohmann::ordered_json;

double in_microseconds(Nanoseconds time) { return static_cast<double>(time.count()) / 1e3; }

Json rate_json(const Tally* run) { return run != nullptr && run->rate ? Json(*run->rate) : Json(); }

Json percentiles_json(const Histogram& latency) {
  if (latency.count() == 0) return nullptr;
  return {
      {"mean", in_microseconds(latency.mean())},           {"p50", in_microseconds(latency.percentile(50))},
      {"p90", in_microseconds(latency.percentile(90))},    {"p99", in_microseconds(latency.percentile(99))},
      {"p999", in_microseconds(latency.percentile(99.9))}, {"max", in_microseconds(latency.max())}};
}

Json series_json(const Series& series) {
  return {{"done", series.latency.count()},
          {"failed", series.failed},
          {"latency_us", percentiles_json(series.latency)}};
}

Json run_json(const Tally& run) {
  Json json = {
      {"rate", rate_json(&run)}, {"throughput", run.throughput()}, {"seconds", in_seconds(run.elapsed)}};
  json.update(series_json(run.all));
  json["unsent"] = run.unsent;
  return json;
}

Json split_json(const Tally& run) {
  Json json = {{"hit", series_json(run.hits)}, {"miss", series_json(run.misses)}, {"replayed", run.replayed}};
  for (const char* kind : {"hit", "miss"}) json[kind].erase("failed");
  for (std::size_t i = 0; i < run.resolutions.size(); ++i)
    json["resolutions"][std::string(to_string(static_cast<Resolution>(i)))] = run.resolutions.at(i);
  return json;
}

Json steps_json(const Mix& mix, const Tally& run) {
  Json steps;
  for (std::size_t i = 0; i < mix.size(); ++i) {
    Json& step = steps[i] = {{"step", mix[i].step}, {"name", mix[i].name}, {"weight", mix[i].weight}};
    step.update(series_json(run.steps[i]));
    step["errors"] = Json::array();
  }
  for (const auto& [key, failure] : run.failures) {
    steps[key.first]["errors"].push_back(
        {{"error", to_string(key.second)}, {"count", failure.count}, {"message", failure.message}});
  }
  return steps;
}

Json sweep_json(const Results& results) {
  Json sweep = {{"highest_rate", rate_json(results.best())}};
  for (const Tally& run : results.runs)
    sweep["runs"].emplace_back(run_json(run))["within_limit"] = results.passed(run);
  return sweep;
}

}  // namespace

std::string to_json(const Results& results) {
  const Plan& plan = results.plan;
  const Tally& run = results.shown();
  Json json = {{"device", results.device},
               {"transport", results.transport},
               {"clients", plan.clients},
               {"arrivals", !run.rate      ? "closed"
                            : plan.poisson ? "poisson"
                                           : "fixed"}};
  json.update(run_json(run));
  json["send_delay_us"] = percentiles_json(run.send_delay);
  if (plan.split) json.update(split_json(run));
  json["steps"] = steps_json(results.mix, run);
  if (plan.p99_limit) json["p99_limit_us"] = in_microseconds(*plan.p99_limit);
  if (plan.sweep) json["sweep"] = sweep_json(results);
  json["complete"] = results.cut_short.ok();
  if (const Status verdict = results.verdict(); !verdict.ok())
    json.update({{"error", to_string(verdict.code())}, {"message", verdict.message()}});
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace gantry::load
