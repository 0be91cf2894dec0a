// A scenario measures some contenders, and adds their times and its figures to the report.
#pragma once

#include <vector>

#include "bench/direct/direct.h"
#include "bench/measure.h"
#include "bench/report.h"
#include "common/errors.h"
#include "gantry/client.h"

namespace gantry::bench {

struct Bench {
  Client& shm;
  Client& grpc;
  // Null on the host device, which has no baselines.
  Direct* direct;
  Schedule schedule;
  Report& report;

  // Adds the timings to the report. Fails if a contender could not be made.
  Status race(const std::vector<Result<Contender>>& entries) const {
    std::vector<Contender> contenders;
    for (const Result<Contender>& entry : entries) {
      GANTRY_TRY(entry);
      contenders.push_back(*entry);
    }
    const auto timings = measure(contenders, schedule);
    GANTRY_TRY(timings);
    report.add_timings(*timings);
    return {};
  }
};

Status run_chain(const Bench& bench);
Status run_patched(const Bench& bench);
Status run_single(const Bench& bench);
Status run_forward(const Bench& bench);
Status run_miss(const Bench& bench);
// Kills workers, and so starts a daemon of its own.
Status run_recovery(const Bench& bench);

}  // namespace gantry::bench
