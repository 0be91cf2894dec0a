// The dispatch thread's loop.
#pragma once

#include <unordered_map>

#include "common/linger.h"
#include "server/worker/run/lane.h"

namespace gantry::worker {

// Gives each lane that it watches a turn, spins while there is work, and sleeps when there is none. The
// Worker owns it, and it owns the lanes. Only the dispatch thread uses it.
//
// A turn is a bounded amount of work, so no lane can starve another, and high-priority lanes get one before
// each of the others'. An idle lane costs next to nothing: the dispatcher stops watching it until its
// doorbell rings or, for a station's, until it gets a pass. Waking costs more than a small batch takes, so
// the dispatcher lingers after work for as long as more tends to come, and wakes just before a client's next
// tick.
class Dispatcher {
 public:
  struct Options {
    // How long to go on spinning after the last thing happened.
    Duration spin{};
    // Whether to spin for less than that where no request is likely, and to wake ahead of those that are.
    bool adapts = false;
    // How long a module load waits for a quiet moment before long batches are held back to make one.
    Duration load_wait{};
    // This gets a turn after the lanes, to run the rows of their calls. It gives false if it had nothing to
    // do.
    std::function<bool(TimePoint)> run_models = [](TimePoint /*now*/) { return false; };
  };

  Dispatcher(const Shared& shared, const Options& options);

  // Runs the mailbox's tasks and gives each lane a turn. It may then sleep. An error means that the device is
  // lost.
  Status turn();

  // Asks the driver whether the device is lost. A fault ends the whole context, so any lane's stream can
  // tell.
  Status health() const { return lanes_.empty() ? Status() : lanes_.begin()->second->health(); }

  Status add(std::unique_ptr<Lane> lane);
  // Adds a lane that has no doorbell, since the worker itself submits to it and then calls watch().
  Lane& add_own(std::unique_ptr<Lane> lane);
  // Destroys a lane that has no batch in flight, and gives its endpoint, whose destruction is a stall. No
  // lane may be in its step.
  [[nodiscard]] Endpoint remove(Lane& lane);
  // Brings a lane back into the loop. Do not call it from inside another lane's step.
  void watch(Lane& lane, TimePoint now);
  // Gives a watched lane a turn, and brings `now` up to date if it did anything. The same rule holds.
  bool serve(Lane& lane, TimePoint& now);
  // Gives null if that client has no lane.
  Lane* find(std::uint64_t client);
  const std::unordered_map<std::uint64_t, std::unique_ptr<Lane>>& lanes() const { return lanes_; }

 private:
  bool serve_lanes(TimePoint& now);
  bool serve_models(TimePoint& now);
  void note_request(Lane& lane, TimePoint idle_since, TimePoint now, bool all_were_idle);
  void release_idle_lanes(std::size_t down_to, Duration idle_for, TimePoint now);
  void release_idle_stations(TimePoint now);
  // Gives the watched station that worked last, or null.
  Lane* latest_station() const;
  void schedule_stalls(TimePoint now);
  Status check_health(TimePoint now);
  void rest(TimePoint now);
  void warm_up(Lane& lane, TimePoint now);
  void sleep(TimePoint now, TimePoint deadline);
  void answer_doorbells(TimePoint now);

  Shared shared_;
  Options options_;
  Descriptor epoll_;
  std::unordered_map<std::uint64_t, std::unique_ptr<Lane>> lanes_;
  std::vector<Lane*> active_;          // The lanes that are watched, those of high priority first.
  std::size_t unwatched_clients_ = 0;  // The lanes whose doorbells must be listened to.
  const Lane* failed_ = nullptr;
  bool hold_long_batches_ = false;
  TimePoint last_progress_{};
  bool any_busy_ = false;   // Whether a lane had work under way in the last turn.
  bool has_slept_ = false;  // Whether the thread has slept since its last work, so that its caches are cold.
  Linger linger_{options_.spin};
  TimePoint expected_until_{};  // The end of the window that the dispatcher is awake for.
  TimePoint last_health_check_{};
  TimePoint last_doorbell_check_{};
};

}  // namespace gantry::worker
