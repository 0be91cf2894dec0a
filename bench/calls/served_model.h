// A daemon of a scenario's own, with the example's network published as a model. The scenario's thread uses
// it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/calls/graph_caller.h"
#include "bench/tenants/tenants.h"

namespace gantry::bench {

// Gives the file for Questions::load(), which the first scenario that needs it writes.
Result<std::string> questions_file(const Bench& bench);

// Calls of that many rows, which count from when they are due, so that a late caller hides no delay.
constexpr CallKind calls_of(std::size_t rows) { return {.rows = rows, .counts_from_due = true}; }

class ServedModel {
 public:
  static constexpr const char* kName = "connect4";

  // The daemon shares the disk cache of the benchmark's own, so only the first scenario compiles.
  static Result<std::unique_ptr<ServedModel>> start(const Bench& bench);
  ServedModel(const Bench& bench, detail::LocalDaemon daemon) : bench_(bench), daemon_(std::move(daemon)) {}

  detail::LocalDaemon& daemon() { return daemon_; }
  const std::string& questions() const { return questions_; }
  // Makes the methods below serve another model, which is not published yet. The example's stays published.
  void turn_to(std::string name, std::string file, std::string questions);
  // Gives tenants that call the model, where `how` is "shm" or "infer".
  Tenants callers(const std::string& how = "shm");

  // Does the work, and kills the daemon if that takes longer than the limit, which ends any wait for it.
  Status limited_to(Duration limit, const std::function<Status()>& work);
  // Publishes the model's file, which after the first time is a swap.
  Status publish();
  Result<v1::ModelInfo> info();
  // Reports the time that the daemon has measured for each size N, as PREFIX_N_us.
  Status report_sizes(std::string_view prefix);

  // Runs the traffic, and reports its times and its rows a second with what explains them. The figure's key
  // is `name`, with underscores for slashes, and "_per_second".
  Result<Timing> report_run(Tenants& callers, const std::string& name, const Traffic& traffic);

 private:
  Status save_and_publish();

  const Bench& bench_;
  detail::LocalDaemon daemon_;
  std::string name_ = kName;
  std::string file_ = daemon_.folder() / kName;
  std::string questions_;
};

}  // namespace gantry::bench
