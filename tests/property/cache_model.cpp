#include "tests/property/cache_model.h"

#include <algorithm>

namespace gantry::testing {

CacheModel::Outcome CacheModel::plan(Client& client) {
  if (!client.awaited.empty() && client.doomed.empty()) return Outcome::kWaits;
  const bool resolved =
      std::ranges::all_of(client.batch, [&](Launch& launch) { return resolve(client, launch); });
  client.waiting = resolved && !client.awaited.empty();
  if (client.waiting) return Outcome::kWaits;
  client.awaited = client.requested = client.doomed = {};
  return resolved ? Outcome::kRuns : Outcome::kFails;
}

bool CacheModel::resolve(Client& client, Launch& launch) {
  Site& site = client.sites[launch.site];
  const Key key{site.digest, launch.constant, launch.hint};
  launch.variant = key;
  if (site.epochs.contains(key) && site.epochs[key] == epoch) {
    if (launch.resolved == Resolution::kFallback) launch.resolved = Resolution::kSite;
    ready.at(key) = ++time;
    return true;
  }
  if (client.doomed.contains(key) || client.failed.erase(key) != 0) return false;
  if (ready.contains(key)) {
    launch.resolved = client.requested.erase(key) != 0 ? Resolution::kCompiled : Resolution::kCache;
    site.epochs[key] = epoch;
    ready[key] = ++time;
    return true;
  }

  const bool is_new = std::ranges::count(compiling, key) == 0;
  if (is_new) compiling.push_back(key);
  for (Key weaker = key; client.fallback && weaker.hint > 0; weaker.hint /= 2) {
    if (!ready.contains(weaker)) continue;
    if (is_new) client.background.insert(key);
    launch.variant = weaker;
    launch.resolved = Resolution::kFallback;
    ready[weaker] = ++time;
    return true;
  }
  if (is_new) client.requested.insert(key);
  client.awaited.insert(key);
  launch.resolved = Resolution::kSite;
  return true;
}

void CacheModel::finish_compile(std::size_t index, bool success) {
  const Key key = compiling.at(index);
  std::erase(compiling, key);
  for (Client& client : clients) {
    if (client.awaited.erase(key) != 0 && !success) client.doomed.insert(key);
    if (client.background.erase(key) != 0 && !success) client.failed.insert(key);
  }
  if (!success) return;
  ready[key] = ++time;
  trim(&key);
}

bool CacheModel::pinned(const Key& key) const {
  return std::ranges::any_of(clients, [&](const Client& client) {
    return client.waiting && !client.doomed.contains(key) &&
           std::ranges::count(client.batch, key, &Launch::variant) != 0;
  });
}

void CacheModel::erase(const Key& key) {
  ready.erase(key);
  for (Client& client : clients) {
    for (Site& site : client.sites) site.epochs.erase(key);
  }
}

std::size_t CacheModel::evict(const std::optional<std::string>& digest) {
  const auto before = ready;
  for (const auto& [key, used] : before) {
    if (key.digest == digest.value_or(key.digest) && !pinned(key)) erase(key);
  }
  ++epoch;
  return before.size() - ready.size();
}

void CacheModel::trim(const Key* newest) {
  std::map<std::uint64_t, Key> by_age;
  for (const auto& [key, used] : ready) {
    if (!pinned(key) && (newest == nullptr || key != *newest)) by_age.emplace(used, key);
  }
  if (ready.size() > capacity && !by_age.empty()) ++epoch;
  for (const auto& [used, key] : by_age) {
    if (ready.size() > capacity) erase(key);
  }
}

}  // namespace gantry::testing
