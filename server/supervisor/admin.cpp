#include "server/supervisor/admin.h"

#include "common/messages.h"

namespace gantry::supervisor {
namespace {

void describe(const Signature& signature, std::span<const std::uint64_t> values, v1::VariantInfo& variant) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Param& param = signature.params().at(i);
    if (param.has_hint()) (*variant.mutable_hints())[param.name] = values[i];
    if (!param.is_passed())
      (*variant.mutable_constants())[param.name] = format_number(decode(param.type, values[i]));
  }
}

}  // namespace

void Admin::handle(const Identity& caller, const v1::GetStatusRequest& /*request*/,
                   const Reply<v1::GetStatusResponse>& reply) {
  const Services& services = supervisor_.services();
  const metrics::SupervisorStats& stats = services.metrics.supervisor();
  const auto workers = services.metrics.total();
  v1::GetStatusResponse status;
  status.set_serving(supervisor_.serving());
  status.set_version(GANTRY_VERSION);
  *status.mutable_device() = services.device;
  status.set_clients(stats.clients.get());
  status.set_variants(stats.variants.get());
  status.set_epoch(workers->epoch.get());
  status.set_buffer_bytes(stats.buffer_bytes.get());
  status.set_worker_restarts(stats.worker_restarts.get());
  status.set_compiles(stats.compiles.get());
  status.set_batches(workers->transports[0].batch_duration.count() +
                     workers->transports[1].batch_duration.count());
  status.set_replayed_batches(workers->replays.get());
  status.set_metrics_address(metrics_address_);
  status.set_standby_ready(services.workers.has_standby());
  for (std::size_t i = 0; i < metrics::kResolutions; ++i) {
    const auto& [count, duration] = workers->resolutions[i];
    v1::ResolutionTotal& total = *status.add_resolutions();
    total.set_result(to_message(static_cast<Resolution>(i)));
    total.set_count(count.get());
    total.set_mean_seconds(static_cast<double>(duration.nanoseconds.get()) / 1e9 /
                           static_cast<double>(std::max<std::uint64_t>(duration.count(), 1)));
  }
  for (const Domain& domain : supervisor_.domains().all()) {
    if (caller.may_manage(domain.identity())) domain.describe(*status.add_domains());
  }
  reply(std::move(status));
}

std::map<std::pair<std::string, std::string>, SharedDefinition> Admin::kernels(const Identity& caller) {
  std::map<std::pair<std::string, std::string>, SharedDefinition> found;
  const auto add = [&](const SharedDefinition& definition) {
    found.try_emplace({definition->kernel.name(), definition->program.digest()}, definition);
  };
  for (const Domain& domain : supervisor_.domains().all()) {
    if (!caller.may_manage(domain.identity())) continue;
    for (const auto& [id, tenant] : domain.tenants()) {
      for (const auto& [handle, kernel] : tenant->holdings().kernels()) add(kernel.definition);
    }
  }
  for (const auto& [key, entry] : supervisor_.services().variants.entries()) {
    if (caller.may_manage(key.identity)) add(entry.definition);
  }
  return found;
}

void Admin::handle(const Identity& caller, const v1::ListKernelsRequest& /*request*/,
                   const Reply<v1::ListKernelsResponse>& reply) {
  v1::ListKernelsResponse response;
  for (const auto& [name, definition] : kernels(caller)) {
    v1::KernelInfo& kernel = *response.add_kernels();
    kernel.set_name(definition->kernel.name());
    kernel.set_entry(definition->kernel.entry());
    *kernel.mutable_params() = definition->kernel.params();
    for (const auto& [key, entry] : supervisor_.services().variants.entries()) {
      if (key.digest == definition->program.digest() && entry.compiled && caller.may_manage(key.identity)) {
        describe(definition->signature, key.values, *kernel.add_variants());
      }
    }
  }
  reply(std::move(response));
}

void Admin::handle(const Identity& caller, const v1::EvictRequest& request,
                   const Reply<v1::EvictResponse>& reply) {
  protocol::Evict which;
  for (const auto& [name, definition] : kernels(caller)) {
    if (definition->kernel.name() == request.name()) which.add_digests(definition->program.digest());
  }
  if (which.digests().empty())
    return reply(error(Code::kNotFound, "no kernel is named '{}'", request.name()));
  evict(caller, which, reply);
}

void Admin::handle(const Identity& caller, const v1::ClearRequest& /*request*/,
                   const Reply<v1::ClearResponse>& reply) {
  protocol::Evict which;
  which.set_all(true);
  evict(caller, which, reply);
}

template <typename Response>
void Admin::evict(const Identity& caller, const protocol::Evict& which, const Reply<Response>& reply) {
  struct Tally {
    std::size_t unanswered = 1;
    std::uint64_t evicted = 0;
    Status status;
  };
  const auto tally = std::make_shared<Tally>();
  const auto count = [this, tally, reply](const Answer& answer) {
    tally->evicted += answer.message.evicted();
    if (!answer.status.ok()) tally->status = answer.status;
    if (--tally->unanswered > 0) return;
    Response response;
    response.mutable_change()->set_evicted(tally->evicted);
    response.mutable_change()->set_epoch(supervisor_.services().metrics.epoch());
    tally->status.ok() ? reply(std::move(response)) : reply(tally->status);
  };
  protocol::ToWorker request;
  *request.mutable_evict() = which;
  for (Domain& domain : supervisor_.domains().all()) {
    if (!caller.may_manage(domain.identity())) continue;
    ++tally->unanswered;
    domain.call(request, count);
  }
  count({});
}

}  // namespace gantry::supervisor
