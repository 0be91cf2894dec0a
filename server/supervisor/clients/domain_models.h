// The models that one domain's worker has loaded.
#pragma once

#include <list>

#include "server/supervisor/scope/handles.h"

namespace gantry::supervisor {

// Has the worker load, serve and unload generations, and keeps the addresses of their stations. A Domain owns
// it, and only the event loop's thread uses it.
//
// A model is loaded when it is published or opened, and else when a call asks for it. So nothing here is
// given to a new worker but the loads that were unanswered: its callers ask again for the rest.
class DomainModels {
 public:
  DomainModels(Services& services, std::string identity, Gpu& gpu)
      : services_(services), identity_(std::move(identity)), gpu_(gpu) {}
  DomainModels(const DomainModels&) = delete;
  DomainModels& operator=(const DomainModels&) = delete;

  // `done` is called once the generation is loaded and its sample has passed, which may be at once.
  void load(const SharedGeneration& generation, const OnStatus& done);
  // `done` is called once new calls with that number go to its present generation.
  void serve(std::uint64_t number, const OnStatus& done);
  // Fails the calls that wait in the worker for that number.
  void refuse(std::uint64_t number, const Status& reason);
  // Unloads the generations that are of no more use.
  void sweep();

  // Whether a generation with that number is loaded, or being loaded.
  bool has(std::uint64_t number) const;
  // Whether an answer of the worker's is awaited.
  bool busy() const;
  // Gives the definition with that digest if `station` is a loaded model's, and else null.
  SharedDefinition find_definition(std::uint64_t station, const std::string& digest) const;
  // Adds what the worker has counted of that generation.
  void add_totals(const ModelGeneration& generation, const protocol::Totals& counted,
                  v1::ModelTotals& sum) const;
  // Names the stations in the trace, if one is on.
  void follow_trace() const;

  void connect(Worker& worker);
  // The worker has died. `faulted` is the number of the load whose sample was running, if a kernel may have
  // been the cause, and else 0. `alone` says that nothing else was running.
  void on_death(const std::string& reason, std::uint64_t faulted, bool alone);
  // Fails the loads that wait for a worker, because none can be had.
  void fail_waiting(const Status& reason);

 private:
  struct Load {
    enum class State : std::uint8_t { kLoading, kLoaded, kServing, kUnloading };

    Load(Gpu& on, SharedGeneration of, std::uint64_t its_number)
        : gpu(on), generation(std::move(of)), number(its_number), calls(its_number) {}
    ~Load();

    Gpu& gpu;
    SharedGeneration generation;
    std::uint64_t number;
    CallQueue calls;
    State state = State::kLoading;
    std::vector<protocol::StationMemory> stations;
    std::vector<limits::MappingBudget::Share> mappings;
    std::vector<OnStatus> waiting;  // For the load to end.
    int deaths = 0;                 // Of workers, while it was being loaded.
  };
  using SharedLoad = std::shared_ptr<Load>;

  SharedLoad find(const ModelGeneration& generation) const;
  Status reserve_stations(Load& load);
  void send_load(const SharedLoad& load);
  protocol::SizeTimes times_like(const ModelGeneration& generation) const;
  void finish_load(const SharedLoad& load, const Answer& answer);
  void switch_to(Load& load, const OnStatus& done);
  void blame(const SharedLoad& load, const std::string& reason, bool sampling, bool alone);
  void add_to_trace(const Load& load) const;

  Services& services_;
  std::string identity_;
  Gpu& gpu_;
  Worker* worker_ = nullptr;
  std::list<SharedLoad> loads_;
};

}  // namespace gantry::supervisor
