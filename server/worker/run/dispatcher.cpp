#include "server/worker/run/dispatcher.h"

#include <sys/epoll.h>

#include <algorithm>

namespace gantry::worker {
namespace {

using namespace std::chrono_literals;

// A faulted stream never signals, so the driver must be asked.
constexpr Duration kHealthEvery = 1ms;
// The longest that an idle client waits to be noticed while others keep the loop spinning.
constexpr Duration kDoorbellsEvery = 5us;
// Looking at this many idle rings costs less than a doorbell does.
constexpr std::size_t kAlwaysWatched = 64;
// A lane that has been idle for so long is not watched, however few there are.
constexpr Duration kForgetAfter = 2 * Rhythm::kLongestPeriod;
// A station's lane is watched again whenever it gets a pass, so it can be left out much sooner.
constexpr Duration kForgetStationAfter = 10ms;
// The device wakes nobody, so a sleep with work in flight is short.
constexpr Duration kShortestNap = 20us;
// The supervisor replaces a worker whose heartbeat stops.
constexpr Duration kLongestSleep = 1s;
// The mailbox's number in epoll. Clients count from 1.
constexpr std::uint64_t kMailbox = 0;

bool subscribe(int epoll, int descriptor, std::uint64_t number) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = number}};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

}  // namespace

Dispatcher::Dispatcher(const Shared& shared, const Options& options)
    : shared_(shared), options_(options), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  subscribe(epoll_.get(), shared_.background.mailbox().descriptor(), kMailbox);
  shared_.board.trials.any_batch = [this] {
    return std::ranges::any_of(active_,
                               [](const Lane* lane) { return lane->in_flight() && !lane->is_station(); });
  };
}

Status Dispatcher::turn() {
  GANTRY_CHECK(shared_.background.is_dispatch_thread());
  const bool mail = shared_.background.mailbox().run_all();
  TimePoint now = Clock::now();
  bool progress = serve_lanes(now) || mail;
  progress |= serve_models(now);
  if (failed_ != nullptr) return failed_->fatal();
  if (progress) last_progress_ = now;
  has_slept_ &= !progress;
  const auto sleepy = [&] {
    return !progress && now - last_progress_ >= (any_busy_ ? options_.spin : linger_.time()) &&
           now >= expected_until_;
  };
  // Batches that have started no longer pin their variants, and nothing would wake a sleep to evict them.
  const bool check_due = now - last_health_check_ >= kHealthEvery;
  if (check_due || sleepy()) shared_.cache.trim();
  schedule_stalls(now);
  if (check_due) {
    release_idle_stations(now);
    if (active_.size() > kAlwaysWatched) release_idle_lanes(kAlwaysWatched, options_.spin, now);
    GANTRY_TRY(check_health(now));
  }

  if (sleepy()) {
    rest(now);
  } else if (now - last_doorbell_check_ >= kDoorbellsEvery) {
    if (unwatched_clients_ > 0) answer_doorbells(now);
    last_doorbell_check_ = now;
  } else if (!progress) {
    relax();
  }
  return {};
}

bool Dispatcher::serve_lanes(TimePoint& now) {
  bool progress = false;
  std::uint32_t busy_clients = 0;
  bool any_busy = false;
  for (Lane* lane : active_) {
    const bool was_busy = lane->busy();
    const TimePoint began = now;
    const TimePoint idle_since = lane->last_step;
    const bool stepped = serve(*lane, now);
    any_busy |= was_busy || stepped;
    busy_clients += (was_busy || stepped) && !lane->is_station() ? 1 : 0;
    if (!stepped) continue;
    if (!was_busy && options_.adapts) note_request(*lane, idle_since, began, !any_busy_ && !progress);
    progress = true;
    if (lane->high_priority()) continue;
    for (auto first = active_.begin(); (*first)->high_priority(); ++first) serve(**first, now);
  }
  any_busy_ = any_busy;
  shared_.board.crowd.note(busy_clients, now);
  return progress;
}

void Dispatcher::note_request(Lane& lane, TimePoint idle_since, TimePoint now, bool all_were_idle) {
  const bool foreseen = lane.rhythm.note_request(idle_since, now);
  if (foreseen) expected_until_ = {};
  if (all_were_idle) linger_.note_gap(now - last_progress_, foreseen);
}

bool Dispatcher::serve(Lane& lane, TimePoint& now) {
  if (failed_ != nullptr || !lane.step(now, hold_long_batches_)) return false;
  if (!lane.fatal().ok()) failed_ = &lane;
  const TimePoint before = std::exchange(now, Clock::now());
  shared_.stats.dispatch_nanoseconds.add(std::chrono::nanoseconds(now - before).count());
  lane.last_active = lane.last_step = now;
  return true;
}

bool Dispatcher::serve_models(TimePoint& now) {
  const std::uint64_t counted = shared_.stats.dispatch_nanoseconds.get();
  if (failed_ != nullptr || !options_.run_models(now)) return false;
  // This time includes that of the stations' lanes, which have counted their own.
  const TimePoint before = std::exchange(now, Clock::now());
  shared_.stats.dispatch_nanoseconds.set(counted + std::chrono::nanoseconds(now - before).count());
  return true;
}

Status Dispatcher::check_health(TimePoint now) {
  last_health_check_ = now;
  shared_.stats.heartbeat.add();
  for (const Lane* lane : active_) {
    if (!lane->busy() && now - lane->last_step >= kHealthEvery) lane->show_life(now);
  }
  const auto stuck = std::ranges::find_if(active_, [&](const Lane* lane) {
    return lane->in_flight() && !lane->is_examined() && now - lane->last_active >= kHealthEvery;
  });
  return stuck == active_.end() ? Status() : (*stuck)->health();
}

void Dispatcher::schedule_stalls(TimePoint now) {
  Background& background = shared_.background;
  const bool stalls = shared_.device.info().loads_stall;
  const auto since = background.waiting_since();
  if (since && !background.stalling() &&
      (!stalls || std::ranges::none_of(active_, [&](const Lane* lane) { return lane->running_long(now); }))) {
    background.start_stall(now, shared_.stats.load_wait);
  }
  const bool hold = stalls && (background.stalling() || (since && now - *since >= options_.load_wait));
  if (hold != hold_long_batches_) last_progress_ = now;
  hold_long_batches_ = hold;
}

void Dispatcher::release_idle_lanes(std::size_t down_to, Duration idle_for, TimePoint now) {
  std::size_t left = active_.size();
  std::erase_if(active_, [&](Lane* lane) {
    if (left <= down_to || lane->busy() || now - lane->last_active < idle_for) return false;
    lane->ring().set_asleep(true);
    lane->watched = lane->has_request(false);
    if (lane->watched) lane->ring().set_asleep(false);
    if (!lane->watched && !lane->is_station()) ++unwatched_clients_;
    left -= lane->watched ? 0 : 1;
    return !lane->watched;
  });
}

// Each watched lane makes every request wait a little longer. The latest station stays, for warm_up().
void Dispatcher::release_idle_stations(TimePoint now) {
  std::erase_if(active_, [&, latest = latest_station()](Lane* lane) {
    if (lane->is_station() && lane != latest && !lane->busy() &&
        now - lane->last_active >= kForgetStationAfter)
      lane->watched = lane->has_request(false);
    return !lane->watched;
  });
}

Lane* Dispatcher::latest_station() const {
  Lane* latest = nullptr;
  for (Lane* lane : active_) {
    if (lane->is_station() && (latest == nullptr || lane->last_step > latest->last_step)) latest = lane;
  }
  return latest;
}

// Sleeps until the next window, or stays awake for it if it is near.
void Dispatcher::rest(TimePoint now) {
  release_idle_lanes(0, options_.adapts ? kForgetAfter : options_.spin, now);
  Lane* expected = nullptr;
  Window soonest{now + kLongestSleep, {}};
  for (Lane* lane : active_) {
    const std::optional<Window> window = lane->rhythm.next(now);
    if (!window || window->from >= soonest.from) continue;
    soonest = *window;
    expected = lane;
  }
  if (now < soonest.wake_at()) return sleep(now, soonest.wake_at());
  expected_until_ = soonest.until;
  // A call into the driver would wait for a stall's end, and a launch could queue behind others' work.
  if (std::exchange(has_slept_, false) && !any_busy_ && !shared_.background.stalling())
    warm_up(*expected, now);
}

// A call will probably run on the station that worked last.
void Dispatcher::warm_up(Lane& lane, TimePoint now) {
  lane.warm_up(now);
  if (Lane* station = lane.calls_models() ? latest_station() : nullptr) station->warm_up(now);
}

void Dispatcher::sleep(TimePoint now, TimePoint deadline) {
  for (const Lane* lane : active_) {
    lane->ring().set_asleep(true);
    if (lane->in_flight())
      deadline =
          std::min(deadline, now + std::clamp((now - lane->last_active) / 8, kShortestNap, kHealthEvery));
    deadline = lane->has_request(hold_long_batches_) ? now : std::min(deadline, lane->due());
  }
  pollfd wanted{epoll_.get(), POLLIN, 0};
  poll_until({&wanted, 1}, deadline);
  has_slept_ = true;
  for (const Lane* lane : active_) lane->ring().set_asleep(false);
  if (wanted.revents != 0) answer_doorbells(Clock::now());
}

void Dispatcher::answer_doorbells(TimePoint now) {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    if (Lane* lane = find(event.data.u64)) {
      lane->ring().doorbell().reset();
      watch(*lane, now);
    }
  }
}

void Dispatcher::watch(Lane& lane, TimePoint now) {
  if (std::exchange(lane.watched, true)) return;
  if (!lane.is_station()) --unwatched_clients_;
  lane.ring().set_asleep(false);
  lane.last_active = now;
  active_.insert(lane.high_priority() ? active_.begin() : active_.end(), &lane);
}

Status Dispatcher::add(std::unique_ptr<Lane> lane) {
  const std::uint64_t client = lane->client();
  if (!subscribe(epoll_.get(), lane->ring().doorbell().descriptor(), client))
    return system_error("watch a doorbell");
  add_own(std::move(lane));
  return {};
}

Lane& Dispatcher::add_own(std::unique_ptr<Lane> lane) {
  const std::uint64_t client = lane->client();
  Lane& added = *(lanes_[client] = std::move(lane));
  if (!added.is_station()) ++unwatched_clients_;
  watch(added, Clock::now());
  return added;
}

Endpoint Dispatcher::remove(Lane& lane) {
  // Closing the doorbell would leave it in the epoll set while the supervisor holds the same socket.
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, lane.ring().doorbell().descriptor(), nullptr);
  Endpoint endpoint = lane.close();
  std::erase(active_, &lane);
  if (!lane.watched && !lane.is_station()) --unwatched_clients_;
  lanes_.erase(lane.client());
  return endpoint;
}

Lane* Dispatcher::find(std::uint64_t client) {
  const auto found = lanes_.find(client);
  return found == lanes_.end() ? nullptr : found->second.get();
}

}  // namespace gantry::worker
