#include "bench/measure.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <thread>

#include "common/errors.h"

namespace gantry::bench {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

// By nearest rank.
double percentile(std::vector<double>& values, double fraction) {
  const auto rank = static_cast<std::ptrdiff_t>(std::ceil(fraction * static_cast<double>(values.size()))) - 1;
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

// All that has been measured of one case.
struct Record {
  Samples samples;
  std::vector<double> launcher;  // One for each block.
};

// The daemon would foresee runs that came at a steady period.
void pause_irregularly(Duration mean) {
  static std::minstd_rand random;
  std::this_thread::sleep_for(mean * std::uniform_real_distribution(0.5, 1.5)(random));
}

Status run_in_turn(const Contender& contender, std::vector<Record>& records, Duration length,
                   Duration pause) {
  const auto end = Clock::now() + length;
  do {
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (pause != Duration()) pause_irregularly(pause);
      if (contender.refresh) contender.refresh(i);
      GANTRY_TRY(records[i].samples.add_run(contender, i, Clock::now()));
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

Result<double> launcher_microseconds(const Contender& contender, const Samples& samples) {
  if (!contender.worker_seconds) return std::accumulate(samples.issue.begin(), samples.issue.end(), 0.0);
  const auto seconds = contender.worker_seconds();
  GANTRY_TRY(seconds);
  return *seconds * 1e6;
}

Status run_block(const Contender& contender, std::vector<Record>& records, const Schedule& schedule) {
  const std::size_t last = records.size() - 1;
  GANTRY_TRY(check_each_case(contender));
  GANTRY_TRY(contender.prepare(last));
  if (schedule.warm_up.count() > 0) {
    std::vector<Record> discarded(records.size());
    GANTRY_TRY(run_in_turn(contender, discarded, schedule.warm_up, {}));
  }

  const Samples& samples = records[last].samples;
  const std::size_t runs_before = samples.total.size();
  const auto before = launcher_microseconds(contender, samples);
  GANTRY_TRY(before);
  GANTRY_TRY(run_in_turn(contender, records, schedule.block, schedule.pause));
  const auto after = launcher_microseconds(contender, samples);
  GANTRY_TRY(after);
  records[last].launcher.push_back((*after - *before) /
                                   static_cast<double>(samples.total.size() - runs_before));
  return contender.check(last);
}

}  // namespace

Status Samples::add_run(const Contender& contender, std::size_t which, TimePoint start) {
  GANTRY_TRY(contender.issue(which));
  const TimePoint issued = Clock::now();
  GANTRY_TRY(contender.wait());
  const TimePoint done = Clock::now();
  issue.push_back(Microseconds(issued - start).count());
  total.push_back(Microseconds(done - start).count());
  return {};
}

Timing Samples::summary(std::string name) {
  return {std::move(name),
          total.size(),
          percentile(total, 0.5),
          percentile(total, 0.99),
          percentile(issue, 0.5),
          percentile(total, 1),
          0,
          std::nullopt,
          percentile(total, 0.999)};
}

Result<bool> is_replayed(Client& client, const Batch& batch) {
  Ticket ticket = client.submit(batch, {.report = true});
  GANTRY_TRY(ticket.wait());
  return ticket.report().replayed;
}

Result<std::vector<Timing>> measure(std::span<const Contender> contenders, const Schedule& schedule) {
  std::vector<std::vector<Record>> records;
  for (const Contender& contender : contenders) records.emplace_back(contender.cases.size());
  for (int round = 0; round < schedule.rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const Status ran = run_block(contenders[i], records[i], schedule);
      if (!ran.ok()) return within(contenders[i].cases.back(), ran);
    }
  }

  std::vector<Timing> timings;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    const Contender& contender = contenders[i];
    for (std::size_t which = 0; which < records[i].size(); ++which) {
      Timing& timing = timings.emplace_back(records[i][which].samples.summary(contender.cases[which]));
      if (records[i].size() == 1 && (contender.worker_seconds || !contender.replays)) {
        timing.launcher_blocks = records[i][which].launcher;
        timing.launcher_us = percentile(records[i][which].launcher, 0.5);
      }
      if (!contender.ways.empty()) timing.way = contender.ways[which];
      if (!contender.replays) continue;
      const auto replayed = contender.replays(which);
      GANTRY_TRY(replayed);
      timing.replayed = *replayed;
    }
  }
  return timings;
}

Result<std::size_t> find_fastest(std::span<const Contender> contenders) {
  using namespace std::chrono_literals;
  const auto timings = measure(contenders, {.rounds = 3, .warm_up = 1ms, .block = 4ms});
  GANTRY_TRY(timings);
  return static_cast<std::size_t>(std::ranges::min_element(*timings, {}, &Timing::median_us) -
                                  timings->begin());
}

double paired_launcher_ratio(const Timing& timing, const Timing& over) {
  std::vector<double> ratios(timing.launcher_blocks.size());
  std::ranges::transform(timing.launcher_blocks, over.launcher_blocks, ratios.begin(), std::divides());
  return percentile(ratios, 0.5);
}

}  // namespace gantry::bench
