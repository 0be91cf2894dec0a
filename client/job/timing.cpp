#include "client/job/timing.h"

#include <algorithm>
#include <cstdlib>

#include "client/src/findings.h"
#include "client/src/internals.h"
#include "common/clock.h"
#include "common/errors.h"

namespace gantry::job {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

// The clock of a GPU before Hopper advances once in about a microsecond.
nanoseconds tick_of(const DeviceInfo& device) {
  constexpr long kHopper = 90;
  const bool is_coarse =
      device.target.starts_with("sm_") && std::strtol(&device.target[3], nullptr, 10) < kHopper;
  return nanoseconds(is_coarse ? 1024 : 0);
}

// Gives how many runs of that length take about `budget`, within the limits.
std::uint32_t runs_within(nanoseconds budget, nanoseconds each, std::int64_t least, std::int64_t most) {
  return std::clamp(budget / std::max(each, nanoseconds(1)), least, most);
}

// Queues `depth` runs together, waits for them all, and does so `rounds` times. Gives the time for each run.
Result<nanoseconds> time_unprofiled(Client& client, const Batch& batch, std::uint32_t depth,
                                    std::uint32_t rounds) {
  std::vector<nanoseconds> times;
  std::vector<Ticket> tickets;
  while (times.size() < rounds) {
    tickets.clear();
    const TimePoint start = Clock::now();
    while (tickets.size() < depth) tickets.push_back(client.submit(batch));
    for (Ticket& ticket : tickets) GANTRY_TRY(ticket.wait());
    times.push_back((Clock::now() - start) / depth);
  }
  return typical_time(std::move(times));
}

// The first run is left out, because the daemon sets profiling up in it.
Result<std::vector<ItemProfile>> time_items(Client& client, const Batch& batch, std::uint32_t runs) {
  std::vector<ItemProfile> items;
  std::vector<std::vector<nanoseconds>> times;
  for (std::uint32_t run = 0; run <= runs; ++run) {
    // Without a report, the library shows the batch's warnings, and once is enough.
    Ticket ticket = client.submit(batch, {.report = run != 0, .profile = true});
    GANTRY_TRY(ticket.wait());
    const std::vector<ItemProfile>& profile = ticket.report().profile;
    if (run == 0) {
      items = profile;
      times.resize(items.size());
      continue;
    }
    if (profile.size() != items.size())
      return error(Code::kInternal, "the daemon profiled {} items, and then {}", items.size(),
                   profile.size());
    for (std::size_t i = 0; i < items.size(); ++i) times[i].push_back(profile[i].time);
  }
  nanoseconds end{};
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i].start = end;
    end += items[i].time = typical_time(std::move(times[i]), tick_of(client.device()));
  }
  detail::set_shares(items);
  return items;
}

}  // namespace

nanoseconds typical_time(std::vector<nanoseconds> times, nanoseconds tick) {
  std::ranges::sort(times);
  const nanoseconds median = times[times.size() / 2];
  nanoseconds sum{};
  const std::ranges::subrange near(std::ranges::lower_bound(times, median - 2 * tick),
                                   std::ranges::upper_bound(times, median + 2 * tick));
  for (const nanoseconds time : near) sum += time;
  return sum / std::ssize(near);
}

Result<Timing> time_batch(Client& client, const Batch& batch, std::uint32_t runs) {
  constexpr std::uint32_t kLeastRuns = 5;
  GANTRY_TRY(client.prepare(batch).wait());
  // An idle GPU has lowered its clocks, and takes some milliseconds to raise them.
  Result<nanoseconds> rough = nanoseconds();
  for (const TimePoint warm = Clock::now() + milliseconds(50); rough.ok() && Clock::now() < warm;)
    rough = time_unprofiled(client, batch, 1, 3);
  GANTRY_TRY(rough);
  GANTRY_TRY(detail::was_disturbed(client));

  Timing timing{.runs = runs != 0 ? runs : runs_within(milliseconds(200), *rough, kLeastRuns, 500)};
  GANTRY_TRY(move_into(timing.round_trip, time_unprofiled(client, batch, 1, timing.runs)));
  const std::uint32_t depth = runs_within(milliseconds(20), *rough, 2, 100);
  GANTRY_TRY(move_into(timing.back_to_back, time_unprofiled(client, batch, depth, kLeastRuns)));
  Ticket reported = client.submit(batch, {.report = true});
  GANTRY_TRY(reported.wait());
  timing.replayed = reported.report().replayed;

  GANTRY_TRY(move_into(timing.items, time_items(client, batch, timing.runs)));
  for (const ItemProfile& item : timing.items) timing.sum += item.time;
  GANTRY_TRY(move_into(timing.disturbed, detail::was_disturbed(client)));
  return timing;
}

}  // namespace gantry::job
