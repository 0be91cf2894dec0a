// What sites, the kernel cache and epochs mean, in plain maps, for kernels with one hint and one constant.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gantry/launch.h"

namespace gantry::testing {

struct CacheModel {
  struct Key {
    std::string digest;
    std::uint64_t constant;
    std::uint64_t hint;

    friend std::strong_ordering operator<=>(const Key&, const Key&) = default;
  };

  struct Site {
    std::string digest;
    std::map<Key, std::uint64_t> epochs{};  // When each cached variant was last resolved here.
  };

  struct Launch {
    std::size_t site;
    std::uint64_t constant;
    std::uint64_t hint;
    std::optional<Key> variant{};  // What it runs, or waits for.
    Resolution resolved = Resolution::kSite;
  };

  struct Client {
    bool fallback = false;
    std::vector<Site> sites{};
    std::vector<Launch> batch{};
    std::set<Key> awaited{};
    std::set<Key> requested{};   // By this batch.
    std::set<Key> background{};  // Requested while it fell back.
    std::set<Key> failed{};      // Of those in the background, until a launch is told.
    std::set<Key> doomed{};      // Of those awaited.
    bool waiting = false;
  };

  enum class Outcome : std::uint8_t { kWaits, kRuns, kFails };

  // Goes on with the client's batch.
  Outcome plan(Client& client);
  void finish_compile(std::size_t index, bool success);
  // Without a digest, everything. Gives the number evicted.
  std::size_t evict(const std::optional<std::string>& digest);
  void trim(const Key* newest = nullptr);

  std::size_t capacity = 0;
  std::vector<Client> clients{};
  std::map<Key, std::uint64_t> ready{};  // With the time of last use.
  std::vector<Key> compiling{};
  std::uint64_t epoch = 0;
  std::uint64_t time = 0;

 private:
  bool resolve(Client& client, Launch& launch);
  bool pinned(const Key& key) const;
  void erase(const Key& key);
};

}  // namespace gantry::testing
