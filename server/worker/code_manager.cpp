#include "server/worker/code_manager.h"

#include <algorithm>

#include "common/messages.h"
#include "server/launch/messages.h"

namespace gantry::worker {
namespace {

// Checks that a compiled module's function takes the parameters that were declared for it. Source needs no
// such check, since it does not compile if they differ.
Status check_declaration(const Variant& variant, const device::ModuleFacts& facts) {
  return variant.bundle_variant != nullptr && facts.param_sizes
             ? variant.bundle_variant->check_params(*facts.param_sizes)
             : Status();
}

}  // namespace

void CodeManager::on_wanted(const Variant& variant, std::uint64_t client) {
  protocol::FromWorker message;
  message.mutable_wanted()->set_client(client);
  launch::write_key(variant, *message.mutable_wanted()->mutable_key());
  link_.send(std::move(message));
}

CodeManager::CodeFacts CodeManager::read_code(const protocol::Image& image) {
  return {ModuleLoader::fingerprint(image), assert_texts_in(image.code())};
}

void CodeManager::load(protocol::Compiled compiled, CodeFacts facts, Descriptors code) {
  const auto program = launch::make_program(compiled.program());
  const auto specialization =
      Specialization::from_values(program->signature, {compiled.values().begin(), compiled.values().end()});
  Variant* variant = shared_.cache.find(*program, specialization);
  // An earlier worker's variants come before any client does. Other code that nobody waits for was on its way
  // when its variant was abandoned, and the supervisor no longer counts this worker as its holder.
  if (variant == nullptr && has_abandoned_) return;
  if (variant == nullptr) variant = &shared_.cache.add(program, specialization);
  if (variant->state != Variant::State::kWanted) return;
  if (compiled.has_error()) {
    shared_.cache.failed(*variant, error_in(compiled));
    return finish_reloads();
  }
  variant->state = Variant::State::kLoading;
  variant->waits =
      compiled.image().waits() || (variant->bundle_variant != nullptr && variant->bundle_variant->waits);
  variant->reads_grid_id = compiled.image().reads_grid_id();
  variant->symbol = compiled.image().symbol();
  variant->assert_texts = std::move(facts.assert_texts);
  variant->origin = from_message(compiled.origin());
  const auto loaded = [this, kept = variant->shared_from_this()](const Result<SharedModule>& module) {
    finish_load(*kept, module);
  };
  if (!compiled.has_recorded()) return modules_.load(std::move(compiled), facts.fingerprint, loaded);
  code.empty() ? loaded(descriptors_lost("the worker"))
               : recorded_.load(compiled, std::move(code.front()), loaded);
}

void CodeManager::finish_load(Variant& variant, const Result<SharedModule>& module) {
  const Status status = module.ok() ? check_declaration(variant, (*module)->facts()) : module.status();
  if (status.ok()) {
    shared_.cache.loaded(variant, *module);
  } else {
    if (const Status health = dispatcher_.health(); !health.ok()) link_.die(health);
    if (!module.ok() && variant.origin == Resolution::kDisk) {
      variant.state = Variant::State::kWanted;
      protocol::FromWorker message;
      message.mutable_refused()->set_client(variant.wanted_by);
      launch::write_key(variant, *message.mutable_refused()->mutable_key());
      return link_.send(std::move(message));
    }
    report_unloaded({variant.shared_from_this()});
    shared_.cache.failed(variant, status);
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
  for (const auto& variant : variants) launch::write_key(*variant, *message.mutable_unloaded()->add_keys());
  link_.send(std::move(message));
}

void CodeManager::evict(std::uint64_t call, const protocol::Evict& request) {
  const std::vector digests(request.digests().begin(), request.digests().end());
  protocol::FromWorker answer;
  answer.set_evicted(request.all() ? shared_.cache.clear() : shared_.cache.evict(digests));
  link_.answer(call, {}, std::move(answer));
}

void CodeManager::reload(std::uint64_t call, Lane& lane, const protocol::Reload& request) {
  Reload reload{call, lane.client()};
  for (const protocol::Kernel& kernel : request.kernels()) {
    reload.switches.push_back({Handle(kernel.handle()), launch::make_program(kernel.program())});
  }
  // The earlier batches must have ended, not just started: after a fault, the next worker may take one again.
  lane.when_done(request.after(),
                 [this, reload = std::move(reload)]() mutable { start_reload(std::move(reload)); });
}

void CodeManager::start_reload(Reload reload) {
  for (auto& [handle, program, needed] : reload.switches) {
    const LaunchSite* site = dispatcher_.find(reload.client)->scope().site(handle);
    if (site == nullptr) continue;
    if (reload.refusal.ok()) reload.refusal = site->check_switch_to(*program);
    if (!reload.refusal.ok()) break;
    for (const Specialization& specialization : site->needed_for(*program)) {
      Variant* found = shared_.cache.find(*program, specialization);
      needed.emplace_back(found != nullptr ? *found
                                           : shared_.cache.request(program, specialization, reload.client));
    }
  }
  reloads_.push_back(std::move(reload));
  finish_reloads();
}

void CodeManager::finish_reloads() {
  reloads_.remove_if([&](const Reload& reload) {
    for (const Switch& each : reload.switches) {
      if (std::ranges::any_of(each.needed, [](const Pin<Variant>& variant) { return variant->pending(); }))
        return false;
    }
    if (const Status status = switch_code(reload); !status.ok()) {
      link_.answer(reload.call, status);
    } else {
      Lane& lane = *dispatcher_.find(reload.client);
      lane.prepare_again([this, call = reload.call] { link_.answer(call, {}); });
      dispatcher_.watch(lane, Clock::now());
    }
    return true;
  });
}

Status CodeManager::switch_code(const Reload& reload) {
  GANTRY_TRY(reload.refusal);
  for (const Switch& each : reload.switches) {
    for (const Pin<Variant>& variant : each.needed) GANTRY_TRY(variant->failure);
  }
  std::vector<std::string> old;
  for (const auto& [handle, program, needed] : reload.switches) {
    LaunchSite* site = dispatcher_.find(reload.client)->scope().site(handle);
    if (site == nullptr) continue;  // The kernel has been released meanwhile.
    old.push_back(site->program()->digest);
    site->switch_to(program);
    // The eviction below makes these entries stale, but they still tell the next reload which variants are in
    // use.
    for (const Pin<Variant>& variant : needed) site->store(*variant.get(), shared_.cache.epoch());
  }
  // Old code stays loaded while any handle still has it.
  for (const auto& [client, lane] : dispatcher_.lanes()) {
    lane->scope().sites().for_each(
        [&](Handle /*handle*/, const LaunchSite& site) { std::erase(old, site.program()->digest); });
  }
  shared_.cache.evict(old);
  return {};
}

void CodeManager::cancel_reloads(std::uint64_t client) {
  reloads_.remove_if([&](const Reload& reload) { return reload.client == client; });
}

void CodeManager::abandon_compiles() {
  const Variants abandoned =
      shared_.cache.abandon([&](std::uint64_t client) { return dispatcher_.find(client) == nullptr; });
  if (abandoned.empty()) return;
  has_abandoned_ = true;
  report_unloaded(abandoned);
}

}  // namespace gantry::worker
