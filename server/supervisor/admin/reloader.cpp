#include "server/supervisor/admin/reloader.h"

#include "server/supervisor/admin/inspector.h"

namespace gantry::supervisor {
namespace {

// How many handles a reload has switched, and how many it has failed to.
struct Tally {
  std::size_t reloaded = 0;
  std::size_t failed = 0;
};

using Targets = std::map<Kernels*, Kernels::NewCode>;

Result<Targets> find_targets(Supervisor& supervisor, const Identity& caller,
                             const v1::ReloadRequest& request) {
  v1::ReloadKernel reload;
  reload.set_code(request.code());
  *reload.mutable_headers() = request.headers();
  *reload.mutable_absent_headers() = request.absent_headers();
  *reload.mutable_include_dirs() = request.include_dirs();
  reload.set_source_dir(request.source_dir());
  Targets targets;
  for (const Domain& domain : supervisor.domains().all()) {
    if (!caller.may_manage(domain.identity())) continue;
    for (const auto& [id, client] : domain.clients()) {
      Kernels& kernels = client->scope().kernels();
      for (const auto& [handle, kernel] : kernels.all()) {
        if (client->closing() || kernel.last_batch != kEveryBatch) continue;
        if (kernel.definition->kernel.name() != request.name()) continue;
        const auto next = kernels.revise(handle, reload, request.file(), caller);
        GANTRY_TRY(next);
        targets[&kernels][handle] = *next;
      }
    }
  }
  if (targets.empty()) return error(Code::kNotFound, "no client holds a kernel named '{}'", request.name());
  return targets;
}

}  // namespace

void Reloader::handle(const Identity& caller, const v1::ReloadRequest& request,
                      const OnResult<v1::ReloadResponse>& reply) {
  const auto targets = find_targets(supervisor_, caller, request);
  if (!targets.ok()) return reply(targets.status());
  const auto handles = std::make_shared<Tally>();
  Join join([this, handles, reply](const Answers& /*answers*/, const Status& failure) {
    const auto [reloaded, failed] = *handles;
    if (failed > 0 && reloaded == 0) return reply(failure);
    if (failed > 0)
      return reply(
          within(fmt::format("{} of {} handles keep their old code", failed, failed + reloaded), failure));
    v1::ReloadResponse response;
    response.set_handles(reloaded);
    response.set_epoch(supervisor_.services().metrics.epoch());
    reply(std::move(response));
  });
  for (const auto& [kernels, changes] : *targets) {
    kernels->reload(changes, 0,
                    [handles, count = changes.size(), answer = join.one_more()](const Status& status) {
                      // A client may leave while the code compiles.
                      if (status.code() == Code::kCancelled) return answer({});
                      (status.ok() ? handles->reloaded : handles->failed) += count;
                      answer({status});
                    });
  }
  join.seal();
}

void Reloader::handle(const Identity& caller, const v1::EvictRequest& request,
                      const OnResult<v1::EvictResponse>& reply) {
  const auto definitions = Inspector(supervisor_).named(caller, request.name());
  if (!definitions.ok()) return reply(definitions.status());
  protocol::Evict which;
  for (const SharedDefinition& definition : *definitions) which.add_digests(definition->program.digest());
  evict(caller, which, reply);
}

void Reloader::handle(const Identity& caller, const v1::ClearRequest& /*request*/,
                      const OnResult<v1::ClearResponse>& reply) {
  protocol::Evict which;
  which.set_all(true);
  evict(caller, which, reply);
}

template <typename Response>
void Reloader::evict(const Identity& caller, const protocol::Evict& which, const OnResult<Response>& reply) {
  protocol::ToWorker request;
  *request.mutable_evict() = which;
  const auto sum = [this, reply](const Answers& answers, const Status& failure) {
    if (!failure.ok()) return reply(failure);
    Response response;
    v1::CacheChange& change = *response.mutable_change();
    for (const Answer& answer : answers) change.set_evicted(change.evicted() + answer.message.evicted());
    change.set_epoch(supervisor_.services().metrics.epoch());
    reply(std::move(response));
  };
  supervisor_.domains().ask(caller, request, sum);
}

}  // namespace gantry::supervisor
