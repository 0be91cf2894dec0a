#include "server/supervisor/supervisor.h"

namespace gantry::supervisor {
namespace {

// The period of tick(), which is also the precision of batch time limits.
constexpr Duration kTick = std::chrono::milliseconds(25);
// Waking is most of what an idle daemon costs, so it ticks more slowly once it has seen no work for a while.
constexpr Duration kIdleTick = std::chrono::milliseconds(100);
constexpr Duration kIdleAfter = std::chrono::seconds(1);
constexpr Duration kLoadMemory = std::chrono::seconds(1);

Status shutting_down() { return {Code::kUnavailable, "the daemon is shutting down"}; }

}  // namespace

Supervisor::Supervisor(loop::EventLoop& loop, const Settings& settings, metrics::Registry& metrics,
                       std::function<void(bool)> on_health)
    : services_{loop, settings, metrics, std::bind_front(&Domains::copy_edition, &domains_),
                std::bind_front(&Supervisor::work_of_others, this)},
      on_health_(std::move(on_health)),
      domains_(services_, {std::bind_front(&Retries::on_fault, &retries_), [this] { note_health(); }}),
      probation_(domains_, settings.probation_time),
      ticker_(loop),
      drain_timer_(loop) {}

void Supervisor::start(const std::string& owner, std::function<void(const Status&)> started) {
  services_.gpus.open([this, owner, started = std::move(started)](const Status& opened) {
    if (const Status status = opened.ok() ? domains_.open_primaries(owner) : opened; !status.ok())
      return started(status);
    started_ = started;
    tick();
  });
}

void Supervisor::set_publishing(bool publishing) {
  if (std::exchange(publishing_, publishing) != publishing) on_health_(serving());
}

bool Supervisor::serving() const {
  return std::ranges::any_of(domains_.primaries(), &Domain::serving) && !drained_ && !publishing_;
}

void Supervisor::note_health() {
  for (const Domain* primary : domains_.primaries()) primary->gpu().stats->up.set(primary->serving() ? 1 : 0);
  on_health_(serving());
  if (started_ && std::ranges::all_of(domains_.primaries(), &Domain::serving))
    std::exchange(started_, {})({});
}

Result<Domain*> Supervisor::place(const Identity& identity, const v1::Hello& hello, bool grpc) {
  const Domain::Kind kind = hello.own_domain() || hello.check() ? Domain::Kind::kOwn : Domain::Kind::kShared;
  // A library that gives no pid is too old to name a GPU, and its program may use mapped buffers on the
  // first.
  if (hello.has_gpu() || (hello.pid() == 0 && !grpc)) {
    const auto gpu = services_.gpus.find(hello.gpu());
    GANTRY_TRY(gpu);
    return domains_.get(identity.name, **gpu, kind);
  }
  Status refusal;
  for (Gpu* gpu : services_.gpus.by_load()) {
    auto domain = domains_.get(identity.name, *gpu, kind);
    if (domain.ok()) return domain;
    refusal = domain.status();
  }
  return refusal;
}

Result<Client*> Supervisor::admit(const Identity& identity, const v1::AttachRequest& request, bool grpc,
                                  Peer& peer) {
  GANTRY_CHECK(services_.thread.is_current());
  if (drained_) return shutting_down();
  if (!request.has_hello()) return invalid("a client's first request must be a hello");
  const v1::Hello& hello = request.hello();
  const std::uint32_t version = hello.ring_version();
  if ((version < wire::kOldestRingVersion || version > wire::kRingVersion) && (!grpc || version != 0)) {
    return error(
        Code::kFailedPrecondition,
        "the client's ring version is {}, and this daemon takes {} to {}; upgrade the older of the two",
        version, wire::kOldestRingVersion, wire::kRingVersion);
  }
  const Limits& limits = services_.settings.limits;
  const bool is_own_child =
      publishing_ && identity.administrator && std::cmp_equal(hello.pid(), publishing_child_);
  if (services_.metrics.supervisor().clients.get() >= limits.clients && !is_own_child)
    return over_limit("clients", limits.clients, "--max-clients");
  SharedDescriptors producer;
  auto rings = ClientRings::create(services_.mappings, producer);
  GANTRY_TRY(rings);
  const auto domain = place(identity, hello, grpc);
  GANTRY_TRY(domain);

  const std::uint64_t id = ++admitted_;
  const auto finished = [this, id] { clients_.erase(id); };
  return &clients_
              .try_emplace(id, services_, publisher_, Client::Options{id, identity, hello, grpc},
                           std::move(rings).value(), std::move(producer), peer, **domain, finished)
              .first->second;
}

void Supervisor::tick() {
  const TimePoint now = Clock::now();
  measure_load(now);
  tick_period_ = now - last_work_ < kIdleAfter ? kTick : kIdleTick;
  ticker_.after(tick_period_, [this] { tick(); });
  domains_.tick(now);
  probation_.tick(now);
  retries_.tick();
  if (drained_ && services_.metrics.supervisor().clients.get() == 0) finish_drain();
}

void Supervisor::measure_load(TimePoint now) {
  const double share = std::chrono::duration<double>(tick_period_) / kLoadMemory;
  for (Gpu& gpu : services_.gpus.all()) gpu.busy_clients *= 1 - share;
  std::uint64_t all_queued = 0;
  std::uint64_t all_done = 0;
  for (auto& [id, client] : clients_) {
    if (client.closing()) continue;
    const std::uint64_t queued = client.rings().queued();
    if (queued > 0) client.gpu().busy_clients += share;
    all_queued += queued;
    all_done += client.rings().done();
  }
  if (std::exchange(all_done_, all_done) != all_done || all_queued > 0) last_work_ = now;
  services_.metrics.supervisor().queued_batches.set(all_queued);
  services_.metrics.supervisor().queued_compiles.set(services_.compilers.pending());
}

std::optional<std::uint64_t> Supervisor::work_of_others(std::uint64_t client) {
  const Gpu& gpu = clients_.at(client).gpu();
  std::uint64_t started = 0;
  for (auto& [id, other] : clients_) {
    if (id == client || &other.gpu() != &gpu) continue;
    started += other.rings().started();
    if (other.rings().in_flight()) return std::nullopt;
  }
  // A client that has come and gone meanwhile is no longer among the others.
  return started + (admitted_ << 40);
}

Status Supervisor::start_trace(Trace& trace) {
  GANTRY_CHECK(services_.thread.is_current());
  if (services_.trace != nullptr)
    return {Code::kFailedPrecondition, "another trace is on; try again when it ends"};
  services_.trace = &trace;
  for (const auto& [id, client] : clients_) trace.add(client.info());
  for (Domain& domain : domains_.all()) domain.follow_trace();
  return {};
}

void Supervisor::stop_trace() {
  GANTRY_CHECK(services_.thread.is_current() && services_.trace != nullptr);
  std::exchange(services_.trace, nullptr)->stop();
  for (Domain& domain : domains_.all()) domain.follow_trace();
}

void Supervisor::drain(loop::Callback drained) {
  GANTRY_CHECK(services_.thread.is_current());
  if (drained_) return finish_drain();
  drained_ = std::move(drained);
  on_health_(false);
  for (auto& [id, client] : clients_) client.drain_and_drop(shutting_down());
  drain_timer_.after(clients_.empty() ? Duration() : services_.settings.drain_time,
                     [this] { finish_drain(); });
}

void Supervisor::finish_drain() {
  for (auto& [id, client] : clients_) client.drop(shutting_down());
  if (const auto drained = std::exchange(*drained_, {})) drained();
}

}  // namespace gantry::supervisor
