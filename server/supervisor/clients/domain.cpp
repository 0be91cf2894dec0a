#include "server/supervisor/clients/domain.h"

#include <ranges>

#include "server/loop/log.h"

namespace gantry::supervisor {

std::string_view to_string(Domain::Kind kind) {
  static constexpr std::array<std::string_view, 5> kNames{"shared", "probation", "isolated", "own", "retry"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Domain::Domain(Services& services, std::string identity, Kind kind, const Place& place, Events events)
    : services_(services),
      identity_(std::move(identity)),
      kind_(kind),
      place_(place),
      events_(std::move(events)),
      retry_(services.loop) {
  services_.metrics.supervisor().domains.add();
  follow_trace();
  acquire_worker();
}

Domain::~Domain() {
  forget_worker();
  gpu().workers.cancel(this);
  services_.variants.release_all(*this);
  services_.metrics.supervisor().domains.subtract();
}

void Domain::describe(v1::DomainInfo& info) const {
  info.set_identity(identity_);
  info.set_kind(std::string(to_string(kind_)));
  info.set_clients(clients_.size());
  info.set_worker_pid(worker_ ? worker_->pid() : 0);
  info.set_gpu(gpu().index());
}

void Domain::add(Client& client) {
  GANTRY_CHECK(client.identity().name == identity_ && &client.gpu() == &gpu());
  clients_[client.id()] = &client;
  if (worker_) client.attach(*worker_);
}

void Domain::remove(Client& client) {
  clients_.erase(client.id());
  verdict_.forget(client.id());
  last_used_ = Clock::now();
}

std::vector<Client*> Domain::snapshot() const {
  const auto all = std::views::values(clients_);
  return {all.begin(), all.end()};
}

void Domain::acquire_worker() {
  gpu().workers.acquire(this, [this](Result<std::unique_ptr<Worker>> worker) {
    if (worker.ok()) return take_over(std::move(worker).value());
    if (outage_.ok())
      log::warn("no worker can start: {}; trying again each second", worker.status().message());
    outage_ = error(Code::kUnavailable, "no worker can start: {}", worker.status().message());
    retry_.after(std::chrono::seconds(1), [this] { acquire_worker(); });
  });
}

void Domain::take_over(std::unique_ptr<Worker> worker) {
  GANTRY_CHECK(worker_ == nullptr);
  worker_ = std::move(worker);
  outage_ = {};
  pulse_ = {};
  worker_->events = {std::bind_front(&Domain::on_news, this), std::bind_front(&Domain::on_death, this)};
  const Settings& settings = services_.settings;
  protocol::ToWorker request;
  protocol::Assign& assign = *request.mutable_assign();
  assign.set_replay(settings.replay);
  assign.set_spin_microseconds(settings.spin.count());
  assign.set_spin_adapts(!settings.spin_is_given);
  assign.set_cpus(settings.cpus);
  assign.set_max_variants(settings.limits.variants);
  assign.set_load_wait_milliseconds(settings.load_wait.count());
  assign.set_max_batch_items(settings.limits.batch_items);
  assign.set_pass_time_milliseconds(settings.limits.batch_time.count());
  if (place_.cpu) assign.add_pin_cpu(*place_.cpu);
  worker_->call(std::move(request), {SharedDescriptor::borrow(page().descriptor.get())}, {});
  if (trace_area_.valid()) send_trace_area();

  services_.variants.deliver_all(*this);
  for (Client* client : snapshot()) client->attach(*worker_);
  calls_.connect(*worker_);
  models_.connect(*worker_);
  events_.health_changed();
}

void Domain::follow_trace() {
  Trace* trace = services_.trace;
  models_.follow_trace();
  const auto area = trace != nullptr && trace->covers(identity_) ? trace->add_area() : SharedDescriptor();
  if (!area.ok())
    log::warn("a domain of {} is left out of the trace: {}", identity_, area.status().message());
  const SharedDescriptor before = std::exchange(trace_area_, area.ok() ? *area : SharedDescriptor());
  if (worker_ && trace_area_.get() != before.get()) send_trace_area();
}

void Domain::send_trace_area() {
  protocol::ToWorker request;
  request.mutable_trace();
  worker_->call(std::move(request),
                trace_area_.valid() ? SharedDescriptors{trace_area_} : SharedDescriptors(), {});
}

void Domain::deliver(protocol::Compiled compiled, SharedDescriptors code) {
  if (!worker_) return;
  protocol::ToWorker request;
  *request.mutable_compiled() = std::move(compiled);
  worker_->call(std::move(request), std::move(code), {});
}

void Domain::on_news(const protocol::FromWorker& news) {
  for (const protocol::VariantKey& key : news.unloaded().keys()) services_.variants.release(*this, key);
  if (news.has_warning()) log::warn("in a domain of {}, {}", identity_, news.warning());
  if (news.has_running() && clients_.contains(news.running().client())) verdict_.note_running(news.running());
  if (news.has_diagnosis()) verdict_.note_diagnosis(news.diagnosis());
  if (news.has_storm()) {
    const protocol::Storm& storm = news.storm();
    log::warn(
        "recompile storm: inferred hints have given kernel {} {} variants; parameter '{}' varies most, {}",
        storm.kernel(), storm.variants(), storm.parameter(),
        storm.capped() ? "and is now dynamic" : "so list it as dynamic or override its hint");
  }
  if (news.has_refused()) services_.variants.replace(*this, news.refused().client(), news.refused().key());
  if (news.has_wanted_model()) {
    models_.serve(news.wanted_model(), [this, number = news.wanted_model()](const Status& status) {
      if (status.ok()) return;
      // No other domain could serve a model that is unpublished or has failed.
      const auto model = services_.models.find(identity_, number);
      if (!model.ok() || !(*model)->failure.ok() || !give_up_retrying()) models_.refuse(number, status);
    });
  }
  if (!news.has_wanted()) return;
  const protocol::Wanted& wanted = news.wanted();
  const auto client = clients_.find(wanted.client());
  const SharedDefinition definition =
      client == clients_.end() ? models_.find_definition(wanted.client(), wanted.key().digest())
                               : client->second->scope().kernels().find_definition(wanted.key().digest());
  if (!definition) return worker_->kill("it asked for a kernel that no client has defined");
  services_.variants.want(*this, wanted.client(), definition, wanted.key());
}

void Domain::forget_worker() {
  worker_.reset();
  calls_.disconnect();
  page().stats().loading.set(0);
  page().stats().sampling.set(0);
  page().stats().modules.set(0);
}

void Domain::on_death(const std::string& reason) {
  gpu().stats->worker_restarts.add();
  services_.variants.release_pending(*this);
  services_.variants.blame(page().stats().loading.get());
  // Neither a call nor a sample is suspected of a death whose cause is known to be another.
  const Verdict verdict = std::exchange(verdict_, {});
  const bool unexplained = !worker_->killed_from_outside && overdue_client_ == 0 && !verdict.clears_models();
  const std::uint64_t sampling = unexplained ? page().stats().sampling.get() : 0;
  forget_worker();

  const auto in_flight =
      std::ranges::count_if(snapshot(), [](Client* client) { return client->rings().in_flight(); });
  log::warn("the worker of the {} domain of {} on GPU {} died with {} of {} clients in flight: {}",
            to_string(kind_), identity_, gpu().index(), in_flight, clients_.size(), verdict.for_log(reason));
  models_.on_death(sampling != 0 ? verdict.for_sample(reason) : reason, sampling, in_flight == 0);
  Fault fault = settle_clients(verdict, reason, unexplained, in_flight == 1 && sampling == 0);
  // The sample is either given up or tried alone next, so it cannot cover for a batch for long.
  if (sampling != 0) fault.batch_clients.clear();

  // The domain asks for a worker before any client is moved, so that the standby goes to the clients that
  // stay.
  acquire_worker();
  events_.fault(*this, fault);
  events_.health_changed();
}

Domain::Fault Domain::settle_clients(const Verdict& verdict, const std::string& reason, bool unexplained,
                                     bool alone) {
  const std::uint64_t overdue = std::exchange(overdue_client_, 0);
  Fault fault;
  for (Client* client : snapshot()) {
    ClientRings& rings = client->rings();
    const std::uint64_t id = client->id();
    if (rings.calling()) {
      if (rings.recover_calls(verdict.for_call(reason), unexplained, alone)) fault.culprit = id;
      if (unexplained) fault.callers.push_back(client);
      client->detach();
      continue;
    }
    std::string cause = verdict.for_batch(id, rings.done() + 1, reason);
    if (id == overdue) {
      cause = fmt::format("it passed its time limit of {} ms{}",
                          client->time_limit() / std::chrono::milliseconds(1),
                          verdict.place_in(id, rings.done() + 1));
    } else if (overdue != 0) {
      cause = "the worker was killed because another client's batch passed its time limit, not this one";
    }
    const protocol::Suspect* culprit = verdict.sole_suspect(id);
    if (culprit != nullptr && !culprit->is_exact()) {
      const std::chrono::milliseconds time = services_.settings.probation_time;
      client->step_for(time);
      cause += fmt::format(
          "; for {} ms this client's items now run one at a time, so that another fault names its item",
          time.count());
    }
    if (rings.in_flight() && !client->closing() && (overdue == 0 || id == overdue) && !verdict.clears(id))
      fault.batch_clients.push_back(client);
    if (rings.recover(cause, id != overdue, culprit != nullptr || (alone && !verdict.clears(id))))
      services_.metrics.supervisor().aborted_batches.add();
    client->detach();
  }
  return fault;
}

void Domain::check_pulse(TimePoint now) {
  using namespace std::chrono_literals;
  // Time in which the supervisor did not run either, as in a paused container, is not the worker's silence.
  const Duration passed = std::min<Duration>(now - std::exchange(pulse_.looked_at, now), 100ms);
  const std::uint64_t beats = page().stats().heartbeat.get();
  pulse_.silence = std::exchange(pulse_.beats, beats) == beats ? pulse_.silence + passed : Duration();
  const std::chrono::milliseconds batch_time = services_.settings.limits.batch_time;
  const auto patience = std::max<std::chrono::milliseconds>(batch_time / 6, 3s);
  if (pulse_.silence < patience) return;
  // The driver can hold the dispatch thread for as long as a batch or a module load lasts.
  const bool working =
      page().stats().loading.get() != 0 || page().stats().sampling.get() != 0 ||
      std::ranges::any_of(clients_, [](const auto& entry) { return entry.second->rings().in_flight(); });
  if (working && !worker_->stopped() && pulse_.silence < batch_time + patience) return;
  pulse_.lost = true;
  worker_->kill(fmt::format("it was stuck, with no sign of life for {} s", pulse_.silence / 1s));
  events_.health_changed();
}

void Domain::tick(TimePoint now) {
  if (serving()) check_pulse(now);
  // A model may have failed in another domain.
  models_.sweep();
  if (!outage_.ok()) {
    if (!give_up_retrying())
      std::ranges::for_each(snapshot(), [&](Client* client) { client->fail_waiting(outage_); });
    calls_.fail_all(outage_);
    models_.fail_waiting(outage_);
  }
  Duration longest{};
  for (const auto& [id, client] : clients_) {
    // A batch that is only held up by another has run for less time than that one.
    const Duration running = client->rings().running_for(now);
    if (!worker_ || running < client->time_limit() || running <= longest) continue;
    if (overdue_client_ != 0 && longest == Duration()) return;
    longest = running;
    overdue_client_ = id;
    worker_->kill("a batch passed its time limit");
  }
}

}  // namespace gantry::supervisor
