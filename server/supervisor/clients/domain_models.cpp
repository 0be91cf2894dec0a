#include "server/supervisor/clients/domain_models.h"

#include "common/cpus.h"
#include "common/messages.h"
#include "server/loop/log.h"
#include "server/protocol/model_layout.h"

namespace gantry::supervisor {
namespace {

// A model's stations take at most this part of the device's memory and of --max-buffer-bytes, unless one
// station needs more.
constexpr std::uint64_t kMemoryShareOfStations = 32;
// A load is given up after so many deaths of its worker, whatever their cause.
constexpr int kMaxDeathsInALoad = 16;

std::uint64_t count_stations(const Gpu& gpu, const Limits& limits, const protocol::ModelLayout& layout) {
  // A pass on the host device keeps one CPU busy.
  const std::uint64_t useful =
      gpu.device.kind() == "host" ? std::max(usable_cpus() / 2, 2) : protocol::kMaxStations;
  const std::uint64_t fitting = std::min(gpu.device.memory_bytes(), limits.buffer_bytes) /
                                kMemoryShareOfStations / (layout.scratch_bytes + layout.staging_bytes);
  return std::clamp<std::uint64_t>(fitting, 1, std::min(useful, protocol::kMaxStations));
}

// Whether two generations' passes take the same time, as they do when only the weights differ. The items'
// bytes are not compared, since recorded arguments can have padding that holds anything.
bool run_alike(const ModelGeneration& a, const ModelGeneration& b, const Gpu& gpu) {
  const auto digest = [](const SharedDefinition& kernel) { return kernel->program.digest(); };
  const auto shape = [](const v1::ModelSize& size) { return std::pair(size.rows(), size.items().size()); };
  return std::ranges::equal(a.gpus.at(&gpu).kernels, b.gpus.at(&gpu).kernels, {}, digest, digest) &&
         std::ranges::equal(a.model.sizes(), b.model.sizes(), {}, shape, shape) &&
         std::ranges::equal(a.model.buffers(), b.model.buffers(), {}, &v1::ModelBuffer::size,
                            &v1::ModelBuffer::size);
}

}  // namespace

DomainModels::Load::~Load() {
  for (const protocol::StationMemory& station : stations) {
    gpu.device_memory.give_back(station.scratch());
    if (station.has_staging()) gpu.host_memory.give_back(station.staging());
  }
}

DomainModels::SharedLoad DomainModels::find(const ModelGeneration& generation) const {
  const auto found = std::ranges::find_if(loads_, [&](const SharedLoad& each) {
    return each->generation.get() == &generation && each->state != Load::State::kUnloading;
  });
  return found == loads_.end() ? nullptr : *found;
}

void DomainModels::load(const SharedGeneration& generation, const OnStatus& done) {
  if (const SharedLoad known = find(*generation))
    return known->state == Load::State::kLoading ? known->waiting.push_back(done) : done({});

  const auto load = std::make_shared<Load>(gpu_, generation, services_.models.next_load_number());
  if (const Status status = reserve_stations(*load); !status.ok()) return done(status);
  loads_.push_back(load);
  load->waiting.push_back(done);
  add_to_trace(*load);
  send_load(load);
  if (worker_ != nullptr) load->calls.connect(*worker_);
}

Status DomainModels::reserve_stations(Load& load) {
  using limits::MappingBudget;
  const protocol::ModelLayout layout(load.generation->model);
  for (std::uint64_t left = count_stations(gpu_, services_.settings.limits, layout); left > 0; --left) {
    GANTRY_TRY(
        move_into(load.mappings.emplace_back(),
                  services_.mappings.take(MappingBudget::kForClient + 2 * MappingBudget::kForSegment)));
    const auto scratch = gpu_.device_memory.take(layout.scratch_bytes, false);
    GANTRY_TRY(scratch);
    *load.stations.emplace_back().mutable_scratch() = *scratch;
    const auto staging = gpu_.host_memory.take(layout.staging_bytes, true);
    GANTRY_TRY(staging);
    *load.stations.back().mutable_staging() = *staging;
  }
  return {};
}

void DomainModels::send_load(const SharedLoad& load) {
  const ModelGeneration& generation = *load->generation;
  const ModelGeneration::OnGpu& here = generation.gpus.at(&gpu_);
  protocol::ToWorker request;
  protocol::LoadModel& message = *request.mutable_load_model();
  message.set_name(generation.name);
  *message.mutable_model() = generation.model;
  for (const SharedDefinition& kernel : here.kernels) *message.add_kernels() = kernel->program;
  if (here.weights) *message.mutable_weights() = here.weights->extent;
  message.mutable_stations()->Add(load->stations.begin(), load->stations.end());
  message.set_has_passed(!here.times.sizes().empty());
  *message.mutable_times() = message.has_passed() ? here.times : times_like(generation);
  message.set_is_suspect(generation.sample_faults > 0);
  load->calls.call(
      std::move(request),
      [this, weak = std::weak_ptr(load)](const Answer& answer) { finish_load(weak.lock(), answer); },
      here.weights ? SharedDescriptors{here.weights->descriptor} : SharedDescriptors());
}

// Measuring fills the GPU for some milliseconds at a time, which every other client would feel.
protocol::SizeTimes DomainModels::times_like(const ModelGeneration& generation) const {
  for (const SharedLoad& load : loads_) {
    if (load->state != Load::State::kLoading && run_alike(*load->generation, generation, gpu_))
      return load->generation->gpus.at(&gpu_).times;
  }
  return {};
}

void DomainModels::finish_load(const SharedLoad& load, const Answer& answer) {
  if (answer.status.ok()) {
    load->state = Load::State::kLoaded;
    load->generation->sample_faults = 0;
    load->generation->gpus.at(&gpu_).times = answer.message.times();
  } else {
    loads_.remove(load);
  }
  for (const OnStatus& done : std::exchange(load->waiting, {})) done(answer.status);
  sweep();
}

void DomainModels::serve(std::uint64_t number, const OnStatus& done) {
  const auto found = services_.models.find(identity_, number);
  if (!found.ok()) return done(found.status());
  const SharedGeneration& generation = *found;
  if (!generation->failure.ok()) return done(generation->failure);
  load(generation, [this, number, generation, done](const Status& status) {
    if (generation->retired || !generation->failure.ok()) return serve(number, done);
    if (!status.ok()) return done(within(fmt::format("cannot load model '{}'", generation->name), status));
    switch_to(*find(*generation), done);
  });
}

void DomainModels::switch_to(Load& load, const OnStatus& done) {
  const ModelGeneration& generation = *load.generation;
  for (const SharedLoad& other : loads_) {
    if (other->state == Load::State::kServing && other->generation->number == generation.number)
      other->state = Load::State::kLoaded;
  }
  load.state = Load::State::kServing;
  protocol::ToWorker request;
  request.mutable_serve_model()->set_number(generation.number);
  request.mutable_serve_model()->set_generation(generation.generation);
  request.mutable_serve_model()->set_label(services_.metrics.label_model(generation.name));
  load.calls.call(std::move(request), [done](const Answer& /*answer*/) { done({}); });
  sweep();
}

void DomainModels::refuse(std::uint64_t number, const Status& reason) {
  if (worker_ == nullptr) return;
  protocol::ToWorker request;
  request.mutable_refuse_model()->set_number(number);
  set_error(*request.mutable_refuse_model(), reason);
  worker_->call(std::move(request), {}, {});
}

void DomainModels::sweep() {
  for (const SharedLoad& load : loads_) {
    if (load->state != Load::State::kLoaded && load->state != Load::State::kServing) continue;
    const ModelGeneration& generation = *load->generation;
    // A generation that has been replaced goes on serving until its successor takes over here.
    const bool is_needed = !generation.retired || (load->state == Load::State::kServing &&
                                                   services_.models.find(identity_, generation.number).ok());
    if (is_needed && generation.failure.ok()) continue;
    load->state = Load::State::kUnloading;
    protocol::ToWorker request;
    request.mutable_unload_model();
    load->calls.call(std::move(request), [this, weak = std::weak_ptr(load)](const Answer& /*answer*/) {
      loads_.remove(weak.lock());
    });
  }
}

bool DomainModels::has(std::uint64_t number) const {
  return std::ranges::any_of(loads_, [&](const SharedLoad& each) {
    return each->generation->number == number && each->state != Load::State::kUnloading;
  });
}

bool DomainModels::busy() const {
  return std::ranges::any_of(loads_, [](const SharedLoad& each) { return !each->calls.empty(); });
}

SharedDefinition DomainModels::find_definition(std::uint64_t station, const std::string& digest) const {
  for (const SharedLoad& load : loads_) {
    if (station - load->number >= protocol::kMaxStations) continue;
    for (const SharedDefinition& kernel : load->generation->gpus.at(&gpu_).kernels) {
      if (kernel->program.digest() == digest) return kernel;
    }
  }
  return nullptr;
}

void DomainModels::add_totals(const ModelGeneration& generation, const protocol::Totals& counted,
                              v1::ModelTotals& sum) const {
  const SharedLoad load = find(generation);
  const auto found = counted.models().find(load ? load->number : 0);
  if (found == counted.models().end()) return;
  const v1::ModelTotals& part = found->second;
  sum.set_rows(sum.rows() + part.rows());
  sum.set_passes(sum.passes() + part.passes());
  sum.set_padding_rows(sum.padding_rows() + part.padding_rows());
  sum.set_pass_seconds(sum.pass_seconds() + part.pass_seconds());
  sum.set_queue_seconds(sum.queue_seconds() + part.queue_seconds());
}

void DomainModels::follow_trace() const {
  for (const SharedLoad& load : loads_) add_to_trace(*load);
}

void DomainModels::add_to_trace(const Load& load) const {
  for (std::size_t i = 0; i < load.stations.size() && services_.trace != nullptr; ++i) {
    v1::ClientInfo station;
    station.set_id(load.number + i);
    station.set_identity(identity_);
    station.set_program(std::string(shorten(load.generation->name, 100)));
    station.set_transport("model");
    station.set_gpu(gpu_.index());
    services_.trace->add(station);
  }
}

void DomainModels::connect(Worker& worker) {
  worker_ = &worker;
  for (const SharedLoad& load : loads_) load->calls.connect(worker);
}

void DomainModels::on_death(const std::string& reason, std::uint64_t faulted, bool alone) {
  worker_ = nullptr;
  // The callbacks below may start new loads, which must not be taken for the dead worker's.
  const std::list<SharedLoad> before = loads_;
  loads_.remove_if([](const SharedLoad& each) { return each->state != Load::State::kLoading; });
  for (const SharedLoad& load : before) load->calls.disconnect();

  // A switch or an unload is as good as done, since the next worker starts with no model.
  for (const SharedLoad& load : before)
    load->state == Load::State::kLoading ? blame(load, reason, load->number == faulted, alone)
                                         : load->calls.fail_all({});
}

// A candidate gets one try, since each costs the domain a pause and its publisher can try again. A published
// model has passed its sample before, so it is given up only when that faults again with nothing beside it.
void DomainModels::blame(const SharedLoad& load, const std::string& reason, bool sampling, bool alone) {
  ModelGeneration& generation = *load->generation;
  if (sampling && generation.number == 0) {
    return load->calls.fail_all(error(Code::kAborted, "the worker died while the sample ran{}: {}",
                                      alone ? "" : ", beside other work that may have been the cause",
                                      reason));
  }
  if (sampling && ++generation.sample_faults >= (alone ? 2 : kMaxDeathsInALoad)) {
    generation.failure = error(Code::kFailedPrecondition,
                               "model '{}' has failed, and must be published again: its sample faults: {}",
                               generation.name, reason);
    log::warn("for {}, {}", identity_, generation.failure.message());
    return load->calls.fail_all(generation.failure);
  }
  if (++load->deaths == kMaxDeathsInALoad)
    return load->calls.fail_all(
        error(Code::kAborted, "the worker died {} times meanwhile: {}", load->deaths, reason));
  load->calls.clear();
  send_load(load);
}

void DomainModels::fail_waiting(const Status& reason) {
  for (const SharedLoad& load : std::list(loads_)) load->calls.fail_all(reason);
}

}  // namespace gantry::supervisor
