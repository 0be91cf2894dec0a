#include "server/worker/launch_site.h"

#include <algorithm>

namespace gantry::worker {

bool LaunchSite::Entry::cached() const {
  const auto alive = watched.lock();
  return alive && alive->state == Variant::State::kReady;
}

void LaunchSite::store(Variant& variant, CacheEpoch epoch) {
  // Keeps the table no larger than the cache.
  if (recent_epoch_ != epoch) erase_if(entries_, [](const auto& entry) { return !entry.second.cached(); });
  entries_.insert_or_assign(variant.specialization, Entry{&variant, epoch, variant.weak_from_this()});
  recent_epoch_ = epoch;
  recent_ = &variant;
  recent_key_ = variant.specialization;
}

std::vector<Specialization> LaunchSite::needed_for(const Program& next) const {
  const std::vector<Param>& params = next.signature.params();
  std::vector<Specialization> needed;
  const auto add = [&](Specialization specialization, bool keep_hints) {
    if (!keep_hints) specialization.clear_hints(params.size());
    if (std::ranges::find(needed, specialization) == needed.end())
      needed.push_back(std::move(specialization));
  };
  for (const auto& [specialization, entry] : entries_) {
    if (entry.cached()) add(specialization, next.uses_hints);
  }
  if (!needed.empty()) return needed;
  if (recent_epoch_) {
    add(recent_key_, false);
  } else if (std::ranges::all_of(params, &Param::is_passed)) {
    needed.emplace_back().reset(params.size());
  }
  return needed;
}

bool LaunchSite::knows(const Specialization& specialization) const {
  const auto found = entries_.find(specialization);
  return found != entries_.end() && found->second.cached();
}

void LaunchSite::make_dynamic(std::size_t param) {
  std::vector<std::string> declared;
  std::vector<std::string> dynamic{program_->signature.params()[param].name};
  for (const Param& each : program_->signature.params()) {
    declared.push_back(each.to_string());
    if (each.dynamic) dynamic.push_back(each.name);
  }
  auto capped = std::make_shared<Program>(*program_);
  capped->signature = Signature::parse(declared, dynamic).value();
  program_ = std::move(capped);
}

void LaunchSite::switch_to(const std::shared_ptr<const Program>& next) {
  // The declaration is the same, but for the parameters that have become dynamic.
  auto switched = std::make_shared<Program>(*next);
  switched->signature = program_->signature;
  program_ = std::move(switched);
  entries_.clear();
  recent_ = nullptr;
}

}  // namespace gantry::worker
