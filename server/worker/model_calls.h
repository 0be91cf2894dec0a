// The supervisor's calls about models.
#pragma once

#include <list>

#include "server/worker/inspector.h"
#include "server/worker/memory/segments.h"
#include "server/worker/models/pool.h"
#include "server/worker/models/rehearsal.h"

namespace gantry::worker {

// One generation of a model in this worker. ModelCalls owns it.
struct LoadedModel {
  LoadedModel(std::uint64_t its_number, protocol::LoadModel load)
      : number(its_number), request(std::move(load)) {}

  std::uint64_t number;
  protocol::LoadModel request;  // Without the model, which the blueprint has.
  std::shared_ptr<const Blueprint> blueprint{};
  std::vector<std::shared_ptr<const Program>> programs{};  // Those of the request, which all stations share.
  std::vector<Station::Parts> parts{};                     // For each station, until all have been made.
  std::deque<Station> stations{};
  std::optional<Rehearsal> rehearsal{};  // While it is being loaded.
  std::optional<Pool> pool{};            // After that.
  // The call of the supervisor's that is owed an answer: the load, or later the unload.
  std::uint64_t call = 0;
  std::optional<Status>
      leaving{};  // Once it is set, the model goes when it is idle, and this is that answer.
  bool is_closing_a_station = false;
  TimePoint closing_since = TimePoint::max();  // When its first station began to close.
};

// Loads, serves and unloads models, and gives each its turn in the dispatch loop. The Worker owns it, and
// only the dispatch thread uses it.
class ModelCalls {
 public:
  // A pass that runs for longer than `pass_time` ends the worker.
  ModelCalls(Shared shared, Dispatcher& dispatcher, Segments& segments, Inspector& inspector,
             SupervisorLink& link, Duration pass_time)
      : shared_(std::move(shared)),
        dispatcher_(dispatcher),
        segments_(segments),
        inspector_(inspector),
        link_(link),
        pass_time_(pass_time) {}

  // Each request leads to one answer, now or later. `weights` has the descriptor that a load carries.
  void handle(protocol::ToWorker request, Descriptors weights);
  // Does a bounded amount of work for each model. False if no model has work to do without being woken for
  // it.
  bool step(TimePoint now);
  void add_totals(protocol::Totals& totals) const;

 private:
  void load(protocol::ToWorker request, Descriptors weights);
  void make_stations(LoadedModel& model);
  void add_station(LoadedModel& model);
  bool advance(LoadedModel& model, TimePoint now);
  template <typename Chore>
  bool pace(TimePoint now, Chore chore);
  void end_rehearsal(LoadedModel& model);
  void check_pass_times(TimePoint now);
  void close_station(LoadedModel& model);
  void unload(LoadedModel& model);
  bool awaits_recorded_kernels(const LoadedModel& model) const;
  void evict_recorded_kernels(const LoadedModel& leaving);

  Shared shared_;
  Dispatcher& dispatcher_;
  Segments& segments_;
  Inspector& inspector_;
  SupervisorLink& link_;
  Duration pass_time_;
  std::list<LoadedModel> models_;
  TimePoint last_check_{};
  TimePoint next_chore_{};
};

}  // namespace gantry::worker
