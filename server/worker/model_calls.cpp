#include "server/worker/model_calls.h"

#include <set>

#include "common/messages.h"
#include "server/launch/messages.h"
#include "server/worker/client_calls.h"

namespace gantry::worker {
namespace {

struct Built {
  std::shared_ptr<const Blueprint> blueprint;
  std::vector<Station::Parts> stations;
  Status shortage;  // Why there are no more stations.
  std::vector<std::shared_ptr<const Program>> programs;
};

Built build_stations(device::Device& device, const protocol::LoadModel& request) {
  Built built{std::make_shared<const Blueprint>(request), {}, {}, {}};
  for (const protocol::Program& program : request.kernels())
    built.programs.push_back(launch::make_program(program));
  for (const protocol::StationMemory& addresses : request.stations()) {
    auto parts = Station::make_parts(device, *built.blueprint, addresses);
    built.shortage = parts.status();
    if (!parts.ok()) break;
    built.stations.push_back(std::move(parts).value());
  }
  return built;
}

}  // namespace

void ModelCalls::handle(protocol::ToWorker request, Descriptors weights) {
  if (request.has_load_model()) return load(std::move(request), std::move(weights));
  if (request.has_refuse_model())
    return shared_.board.refuse(request.refuse_model().number(), error_in(request.refuse_model()));

  // The supervisor sends the others only for a model that has been loaded, but perhaps by an earlier worker.
  const auto model = std::ranges::find(models_, request.client(), &LoadedModel::number);
  if (model == models_.end() || !model->pool) return link_.answer(request.call(), {});
  if (request.has_serve_model()) {
    model->pool->serve_as(request.serve_model().generation(),
                          shared_.stats.models.at(request.serve_model().label()));
    shared_.board.serve(request.serve_model().number(), model->pool->queue());
    return link_.answer(request.call(), {});
  }
  shared_.board.withdraw(model->pool->queue());
  model->call = request.call();
  model->leaving = Status();
}

void ModelCalls::load(protocol::ToWorker request, Descriptors weights) {
  const bool has_weights = request.load_model().has_weights();
  if (has_weights && weights.empty()) return link_.answer(request.call(), descriptors_lost("the worker"));
  LoadedModel& model = models_.emplace_back(request.client(), std::move(*request.mutable_load_model()));
  model.call = request.call();
  if (!has_weights) return make_stations(model);
  segments_.map(model.number, model.request.weights(), std::move(weights.front()),
                [this, &model](const Result<Descriptor>& mapped) {
                  if (mapped.ok()) return make_stations(model);
                  model.leaving = within("its weights", mapped.status());
                });
}

void ModelCalls::make_stations(LoadedModel& model) {
  shared_.background.on_memory_thread(
      [&device = shared_.device, &request = model.request] { return build_stations(device, request); },
      [&model](Built built) {
        model.blueprint = std::move(built.blueprint);
        model.programs = std::move(built.programs);
        model.request.clear_model();
        if (built.stations.empty()) {
          model.leaving = built.shortage;
          return;
        }
        model.parts = std::move(built.stations);
      });
}

// Makes one station in a step. The last one starts the rehearsal.
void ModelCalls::add_station(LoadedModel& model) {
  std::vector<LaunchSite> kernels;
  kernels.reserve(model.programs.size());
  for (const auto& program : model.programs)
    kernels.emplace_back(program, inspector_.history_of(program->name));
  const int index = static_cast<int>(model.stations.size());
  model.stations
      .emplace_back(shared_, dispatcher_, *model.blueprint, model.request.stations(index),
                    std::move(model.parts[index]), model.number + index, std::move(kernels))
      .lane()
      .trace_in(inspector_.trace_area());
  if (model.stations.size() < model.parts.size()) return;
  model.parts.clear();
  model.rehearsal.emplace(*model.blueprint, model.stations, model.request, model.number,
                          shared_.stats.sampling, shared_.board.trials);
}

bool ModelCalls::step(TimePoint now) {
  bool progress = false;
  for (auto model = models_.begin(); model != models_.end();) {
    progress |= advance(*model, now);
    const bool goes =
        model->leaving && !model->is_closing_a_station && (!model->pool || model->pool->idle()) &&
        std::ranges::none_of(model->stations, [](const Station& each) { return each.lane().busy(); }) &&
        !awaits_recorded_kernels(*model);
    progress |= goes;
    if (goes && model->stations.empty()) {
      unload(*model);
      model = models_.erase(model);
      continue;
    }
    if (goes) close_station(*model);
    ++model;
  }
  if (!models_.empty() && now - last_check_ >= std::chrono::milliseconds(10)) check_pass_times(now);
  return progress;
}

// A *chore* is a step of loading that takes the dispatch thread some hundreds of microseconds. A pause
// follows each, so that another client's call meets only one. The pause counts as progress, since nothing
// would wake a dispatcher that slept through it.
template <typename Chore>
bool ModelCalls::pace(TimePoint now, Chore chore) {
  if (now < next_chore_) return true;
  chore();
  const TimePoint ended = Clock::now();
  next_chore_ = ended + std::max<Duration>(ended - now, std::chrono::microseconds(200));
  return true;
}

bool ModelCalls::advance(LoadedModel& model, TimePoint now) {
  if (model.pool) return model.pool->step(now);
  if (!model.parts.empty()) return pace(now, [&] { add_station(model); });
  if (!model.rehearsal) return false;
  if (model.rehearsal->prepares_next()) return pace(now, [&] { model.rehearsal->step(); });
  if (!model.rehearsal->step()) return false;
  if (model.rehearsal->outcome()) end_rehearsal(model);
  return true;
}

void ModelCalls::end_rehearsal(LoadedModel& model) {
  const Rehearsal& rehearsal = *model.rehearsal;
  if (const std::optional<Status>& outcome = rehearsal.outcome(); outcome && outcome->ok()) {
    model.pool.emplace(model.request.name(), *model.blueprint, model.stations, rehearsal.times(),
                       shared_.board);
    // New code holds the others up anyway. New weights should not, though their graphs are built beside
    // these.
    if (rehearsal.has_measured()) model.stations.front().lane().replay().make_room(model.stations.size());
    protocol::FromWorker answer;
    *answer.mutable_times() = rehearsal.times();
    shared_.background.after_graph_work([this, call = model.call, answer = std::move(answer)]() mutable {
      link_.answer(call, {}, std::move(answer));
    });
  } else {
    model.leaving = outcome;
  }
  model.rehearsal.reset();
}

// The supervisor times clients' batches, but cannot see the stations' rings. It gets a head start, since a
// batch that hangs can hold up a pass, and is then the one to blame.
void ModelCalls::check_pass_times(TimePoint now) {
  last_check_ = now;
  for (const LoadedModel& model : models_) {
    for (const Station& station : model.stations) {
      if (station.lane().running_for(now) < pass_time_ + std::chrono::milliseconds(250) || !station.busy())
        continue;
      link_.die(error(Code::kDeadlineExceeded, "a pass of model '{}' passed the time limit of {} ms",
                      model.request.name(), pass_time_ / std::chrono::milliseconds(1)));
    }
  }
}

// Destroying a station's graphs holds launches up, and so does the stall in which its memory goes. So each
// waits for the other, and the next station for both.
void ModelCalls::close_station(LoadedModel& model) {
  model.pool.reset();
  model.is_closing_a_station = true;
  model.closing_since = std::min(model.closing_since, Clock::now());
  auto remains = model.stations.back().close();
  model.stations.pop_back();
  shared_.background.after_graph_work([this, &model, remains = std::move(remains)]() mutable {
    shared_.background.when_quiet([remains = std::move(remains)] { return true; },
                                  [&model](bool /*destroyed*/) { model.is_closing_a_station = false; },
                                  model.closing_since);
  });
}

// The supervisor uses the addresses again as soon as it has the answer, so the stations must have gone.
void ModelCalls::unload(LoadedModel& model) {
  const auto answer = [this, call = model.call, status = *model.leaving](const auto& /*unmapped*/) {
    answer_unless_device_lost(link_, dispatcher_, call, status);
  };
  evict_recorded_kernels(model);
  model.request.has_weights() ? segments_.unmap(model.number, model.request.weights(), answer) : answer(true);
}

// A model whose load has failed can leave kernels on their way, which could not be evicted yet.
bool ModelCalls::awaits_recorded_kernels(const LoadedModel& model) const {
  for (int i = 0; std::cmp_less(i, model.programs.size()); ++i) {
    if (!model.request.kernels(i).recorded()) continue;
    const Program& program = *model.programs[i];
    const Variant* variant = shared_.cache.find(program, program.bundle_variants.front().key);
    if (variant != nullptr && variant->pending()) return true;
  }
  return false;
}

// A recorded kernel can hold tens of MiB of code, and is of no use once no loaded model has it.
void ModelCalls::evict_recorded_kernels(const LoadedModel& leaving) {
  std::set<std::string_view> unused;
  for (const protocol::Program& program : leaving.request.kernels()) {
    if (program.recorded()) unused.insert(program.digest());
  }
  for (const LoadedModel& other : models_) {
    if (&other == &leaving || unused.empty()) continue;
    for (const protocol::Program& program : other.request.kernels()) unused.erase(program.digest());
  }
  if (!unused.empty()) shared_.cache.evict(std::vector<std::string>(unused.begin(), unused.end()));
}

void ModelCalls::add_totals(protocol::Totals& totals) const {
  for (const LoadedModel& model : models_) {
    if (model.pool) (*totals.mutable_models())[model.number] = model.pool->totals();
  }
}

}  // namespace gantry::worker
