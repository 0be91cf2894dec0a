#include "bench/measure.h"

#include <algorithm>
#include <cmath>

#include "common/errors.h"

namespace gantry::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

struct Samples {
  std::vector<double> issue, total;
};

Status run_in_turn(const Contender& contender, std::vector<Samples>& samples, Clock::duration length) {
  const auto end = Clock::now() + length;
  do {
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const auto start = Clock::now();
      GANTRY_TRY(contender.issue(i));
      const auto issued = Clock::now();
      GANTRY_TRY(contender.wait());
      const auto done = Clock::now();
      samples[i].issue.push_back(Microseconds(issued - start).count());
      samples[i].total.push_back(Microseconds(done - start).count());
    }
  } while (Clock::now() < end);
  return {};
}

Status check_each_case(const Contender& contender) {
  for (std::size_t i = 0; i < contender.cases.size(); ++i) {
    GANTRY_TRY(contender.prepare(i));
    GANTRY_TRY(contender.issue(i));
    GANTRY_TRY(contender.wait());
    GANTRY_TRY(contender.check(i));
  }
  return {};
}

Status run_block(const Contender& contender, std::vector<Samples>& samples, const Schedule& schedule) {
  const std::size_t last = samples.size() - 1;
  GANTRY_TRY(check_each_case(contender));
  GANTRY_TRY(contender.prepare(last));
  if (schedule.warm_up.count() > 0) {
    std::vector<Samples> discarded(samples.size());
    GANTRY_TRY(run_in_turn(contender, discarded, schedule.warm_up));
  }
  GANTRY_TRY(run_in_turn(contender, samples, schedule.block));
  return contender.check(last);
}

// By nearest rank.
double percentile(std::vector<double>& values, double fraction) {
  const auto rank = static_cast<std::ptrdiff_t>(std::ceil(fraction * static_cast<double>(values.size()))) - 1;
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

}  // namespace

Result<bool> is_replayed(Client& client, const Batch& batch) {
  Ticket ticket = client.submit(batch, {.report = true});
  GANTRY_TRY(ticket.wait());
  return ticket.report().replayed;
}

Result<std::vector<Timing>> measure(std::span<const Contender> contenders, const Schedule& schedule) {
  std::vector<std::vector<Samples>> samples;
  for (const Contender& contender : contenders) samples.emplace_back(contender.cases.size());
  for (int round = 0; round < schedule.rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const Status ran = run_block(contenders[i], samples[i], schedule);
      if (!ran.ok()) return within(contenders[i].cases.back(), ran);
    }
  }

  std::vector<Timing> timings;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    for (std::size_t which = 0; which < samples[i].size(); ++which) {
      auto& [issue, total] = samples[i][which];
      timings.push_back({contenders[i].cases[which], total.size(), percentile(total, 0.5),
                         percentile(total, 0.99), percentile(issue, 0.5)});
      if (!contenders[i].replays) continue;
      const auto replayed = contenders[i].replays(which);
      GANTRY_TRY(replayed);
      timings.back().replayed = *replayed;
    }
  }
  return timings;
}

}  // namespace gantry::bench
