#include "server/worker/code_manager.h"

#include <algorithm>

#include "common/messages.h"

namespace gantry::worker {
namespace {

void describe(const Variant& variant, protocol::VariantKey& key) {
  key.set_digest(variant.program->digest);
  const auto values = variant.specialization.values(variant.program->signature);
  key.mutable_values()->Add(values.begin(), values.end());
}

}  // namespace

void CodeManager::on_wanted(const Variant& variant, std::uint64_t client) {
  protocol::FromWorker message;
  message.mutable_wanted()->set_client(client);
  describe(variant, *message.mutable_wanted()->mutable_key());
  link_.send(std::move(message));
}

void CodeManager::load(protocol::Compiled compiled) {
  const auto program = make_program(compiled.program());
  const auto specialization =
      Specialization::from_values(program->signature, {compiled.values().begin(), compiled.values().end()});
  Variant* variant = shared_.cache.find(*program, specialization);
  if (variant == nullptr) variant = &shared_.cache.add(program, specialization);
  if (variant->state != Variant::State::kCompiling) return;
  if (compiled.has_error()) {
    shared_.cache.failed(*variant, error_in(compiled));
    return finish_reloads();
  }
  variant->state = Variant::State::kLoading;
  variant->waits = compiled.image().waits();
  variant->origin = from_message(compiled.origin());
  shared_.background.when_quiet(
      [shared = shared_, compiled = std::move(compiled)] {
        shared.stats.loading.set(compiled.serial());
        auto module = shared.device.load(compiled.image().code(), compiled.image().symbol());
        shared.stats.loading.set(0);
        return module;
      },
      [this, kept = variant->shared_from_this()](auto module) { finish_load(*kept, std::move(module)); });
}

void CodeManager::finish_load(Variant& variant, Result<std::unique_ptr<device::Module>> module) {
  if (module.ok()) {
    const auto unload = [&background = shared_.background](const device::Module* loaded) {
      background.destroy_when_quiet(std::unique_ptr<const device::Module>(loaded));
    };
    shared_.cache.loaded(variant, {module->release(), unload});
  } else {
    if (const Status health = dispatcher_.health(); !health.ok()) link_.die(health);
    if (variant.origin == Resolution::kDisk) {
      variant.state = Variant::State::kCompiling;
      protocol::FromWorker message;
      describe(variant, *message.mutable_refused()->mutable_key());
      return link_.send(std::move(message));
    }
    report_unloaded({variant.shared_from_this()});
    shared_.cache.failed(variant, module.status());
  }
  finish_reloads();
}

void CodeManager::on_evicted(Variants variants) {
  report_unloaded(variants);
  const auto kept = std::make_shared<Variants>(std::move(variants));
  for (const auto& [client, lane] : dispatcher_.lanes()) {
    lane->replay().drop_if([](const Recording& recording) { return recording.uses_evicted_variant(); });
    if (lane->in_flight()) lane->after_work([kept] {});
  }
}

void CodeManager::report_unloaded(const Variants& variants) {
  protocol::FromWorker message;
  for (const auto& variant : variants) describe(*variant, *message.mutable_unloaded()->add_keys());
  link_.send(std::move(message));
}

void CodeManager::evict(std::uint64_t call, const protocol::Evict& request) {
  const std::vector digests(request.digests().begin(), request.digests().end());
  protocol::FromWorker answer;
  answer.set_evicted(request.all() ? shared_.cache.clear() : shared_.cache.evict(digests));
  link_.answer(call, {}, std::move(answer));
}

void CodeManager::reload(std::uint64_t call, Lane& lane, const protocol::Reload& request) {
  Reload reload{call, lane.client(), Handle(request.handle()), make_program(request.program())};
  // Having started is not enough: after a fault, a batch may be taken again.
  lane.when_done(request.after(),
                 [this, reload = std::move(reload)]() mutable { start_reload(std::move(reload)); });
}

void CodeManager::start_reload(Reload reload) {
  if (const LaunchSite* site = dispatcher_.find(reload.client)->sites().find(reload.handle, kEveryBatch)) {
    for (const Specialization& specialization : site->needed_for(*reload.program)) {
      Variant* found = shared_.cache.find(*reload.program, specialization);
      reload.needed.emplace_back(
          found != nullptr ? *found : shared_.cache.request(reload.program, specialization, reload.client));
    }
  }
  reloads_.push_back(std::move(reload));
  finish_reloads();
}

void CodeManager::finish_reloads() {
  reloads_.remove_if([&](const Reload& reload) {
    if (std::ranges::any_of(reload.needed, [](const Pin& variant) { return variant->pending(); }))
      return false;
    link_.answer(reload.call, switch_code(reload));
    return true;
  });
}

Status CodeManager::switch_code(const Reload& reload) {
  LaunchSite* site = dispatcher_.find(reload.client)->sites().find(reload.handle, kEveryBatch);
  if (site == nullptr) return unknown_handle("kernel", reload.handle);
  for (const Pin& variant : reload.needed) GANTRY_TRY(variant->failure);

  const std::string old = site->program()->digest;
  site->switch_to(reload.program);
  // Stale from the start, but a record of what is in use for the next reload.
  for (const Pin& variant : reload.needed) site->store(*variant.get(), shared_.cache.epoch());
  const bool still_used = std::ranges::any_of(dispatcher_.lanes(), [&](const auto& entry) {
    return entry.second->sites().any_of(
        [&](const LaunchSite& other) { return other.program()->digest == old; });
  });
  shared_.cache.evict(std::span(&old, still_used ? 0 : 1));
  return {};
}

void CodeManager::cancel_reloads(std::uint64_t client) {
  reloads_.remove_if([&](const Reload& reload) { return reload.client == client; });
}

}  // namespace gantry::worker
