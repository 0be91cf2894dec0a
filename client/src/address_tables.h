// Which addresses a client's batches have stored in which buffers, so that no later launch is given one that
// has gone stale. The daemon checks an address only in the batch that stores it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>

#include "common/batch_reader.h"
#include "gantry/status.h"

namespace gantry::detail {

// A *table* is a buffer that holds addresses. A ClientState owns this record of them, and only the client's
// thread uses it. It does not see what kernels write, nor follow an address through a copy.
class AddressTables {
 public:
  // How long the address of a buffer is good for.
  struct Lifetime {
    bool freed = false;
    // If the address serves only the batch that stores it, this says what the buffer is, such as "a host
    // buffer".
    std::string_view brief_as{};
  };
  using LifetimeOf = std::function<Lifetime(std::uint64_t handle)>;

  bool empty() const { return tables_.empty(); }

  // Notes what an encoded batch stores and overwrites. It refuses a launch that can reach a stale address,
  // through any number of tables.
  Status follow(std::span<const std::byte> items, const LifetimeOf& lifetime_of);
  // Notes that these bytes hold no addresses any more.
  void overwrite(wire::Place place, std::uint64_t size);
  // Notes that a buffer has been freed.
  void forget(std::uint64_t handle);
  // Gives the addresses that a buffer holds, by their offsets in it.
  std::map<std::uint64_t, wire::Place> stored_in(std::uint64_t handle) const;
  // Makes the next follow() check every table anew, as it must for another `lifetime_of`.
  void recheck() { ++version_; }

 private:
  struct Entry {
    std::uint64_t target = 0;
    std::uint64_t batch = 0;  // The one that stored it.
    std::uint64_t target_offset = 0;
  };
  struct Table {
    std::map<std::uint64_t, Entry> entries;  // By offset.
    std::uint64_t checked_at = 0;            // The version at which all that it reaches was good.
  };

  Status store(const wire::Addresses& addresses, const LifetimeOf& lifetime_of);
  Status check(std::uint64_t handle, const LifetimeOf& lifetime_of);

  std::map<std::uint64_t, Table> tables_;
  std::uint64_t batch_ = 0;
  // This changes whenever a table that was good may have stopped being so.
  std::uint64_t version_ = 1;
};

}  // namespace gantry::detail
