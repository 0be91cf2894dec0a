#include "server/supervisor/supervisor.h"

#include "server/loop/log.h"

namespace gantry::supervisor {
namespace {

// Also the precision of batch time limits.
constexpr Duration kTick = std::chrono::milliseconds(25);

Status shutting_down() { return {Code::kUnavailable, "the daemon is shutting down"}; }

}  // namespace

Supervisor::Supervisor(loop::EventLoop& loop, const Settings& settings, metrics::Registry& metrics,
                       std::function<void(bool)> on_health)
    : services_{loop, settings, metrics},
      on_health_(std::move(on_health)),
      domains_(services_,
               {std::bind_front(&Probation::on_fault, &probation_), [this] { on_health_(serving()); }}),
      probation_(domains_, settings.probation_time),
      ticker_(loop),
      drain_timer_(loop) {}

void Supervisor::start(const std::string& owner, std::function<void(const Status&)> started) {
  services_.workers.open([this, owner, started = std::move(started)](Result<protocol::Ready> ready) {
    if (!ready.ok())
      return started(within("cannot open device " + services_.settings.device, ready.status()));
    use_device(*ready);
    if (const Status status = domains_.open_primary(owner); !status.ok()) return started(status);
    tick();
    const auto ask_version = [this] {
      protocol::CompileRequest request;
      request.set_target(services_.toolchain.target);
      return request;
    };
    services_.compilers.compile(0, ask_version, [this, started](Result<protocol::CompileResponse> response) {
      if (response.ok()) {
        services_.toolchain.version = response->version();
        services_.toolchain.nvcc_version = response->nvcc_version();
      }
      started(within("cannot compile for " + services_.toolchain.target, response.status()));
    });
  });
}

void Supervisor::use_device(const protocol::Ready& ready) {
  const v1::Device& device = services_.device = ready.device();
  services_.toolchain.target = device.target();
  services_.device_memory = AddressSpace(ready.device_memory());
  services_.host_memory = AddressSpace(ready.host_memory());
  if (!ready.no_gpu().empty())
    log::warn("no GPU is usable, so kernels will run on the CPU, slowly: {}", ready.no_gpu());
  log::info("device {}: {} (target {})", device.kind(), device.name(), device.target());
}

Result<Tenant*> Supervisor::admit(const Identity& identity, const v1::AttachRequest& request, bool grpc,
                                  Peer& peer) {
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
  metrics::Count& clients = services_.metrics.supervisor().clients;
  if (clients.get() >= limits.clients) return over_limit("clients", limits.clients, "--max-clients");
  Descriptors producer;
  auto rings = ClientRings::create(producer);
  GANTRY_TRY(rings);
  const auto domain =
      domains_.get(identity.name, hello.own_domain() ? Domain::Kind::kOwn : Domain::Kind::kShared);
  GANTRY_TRY(domain);

  clients.add();
  const std::uint64_t id = ++admitted_;
  const auto finished = [this, id] { tenants_.erase(id); };
  return &tenants_
              .try_emplace(id, services_, Tenant::Options{id, identity, hello, grpc},
                           std::move(rings).value(), std::move(producer), peer, **domain, finished)
              .first->second;
}

void Supervisor::tick() {
  ticker_.after(kTick, [this] { tick(); });
  const TimePoint now = Clock::now();
  domains_.tick(now);
  probation_.tick(now);
  if (drained_ && services_.metrics.supervisor().clients.get() == 0) finish_drain();
}

void Supervisor::drain(loop::Callback drained) {
  if (drained_) return finish_drain();
  drained_ = std::move(drained);
  on_health_(false);
  for (auto& [id, tenant] : tenants_) tenant.drain_and_drop(shutting_down());
  drain_timer_.after(tenants_.empty() ? Duration() : services_.settings.drain_time,
                     [this] { finish_drain(); });
}

void Supervisor::finish_drain() {
  for (auto& [id, tenant] : tenants_) tenant.drop(shutting_down());
  if (const auto drained = std::exchange(*drained_, {})) drained();
}

}  // namespace gantry::supervisor
