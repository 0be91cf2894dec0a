// The supervisor's copy of every variant that some worker has loaded or is waiting for, so that a new worker
// compiles nothing. A copy goes when the last domain that holds it lets go. Only the supervisor's thread
// uses it.
#pragma once

#include <map>
#include <set>

#include "server/metrics/registry.h"
#include "server/supervisor/compiler_pool.h"
#include "server/supervisor/definition.h"

namespace gantry::supervisor {

class VariantStore {
 public:
  class Holder {
   public:
    virtual ~Holder() = default;
    virtual const std::string& identity() const = 0;
    virtual void deliver(protocol::Compiled compiled) = 0;
  };

  struct Key {
    std::string identity;
    std::string digest;
    std::vector<std::uint64_t> values;

    friend auto operator<=>(const Key&, const Key&) = default;
  };

  struct Entry {
    SharedDefinition definition;
    std::uint64_t serial = 0;
    std::optional<protocol::Image> image{};  // Nothing while it compiles.
    std::set<Holder*> holders{};
    int load_crashes = 0;
  };

  VariantStore(CompilerPool& compilers, const Toolchain& toolchain, metrics::SupervisorStats& stats)
      : compilers_(compilers), toolchain_(toolchain), stats_(stats) {}

  // Delivers the variant or the reason why there is none, now or when it has compiled.
  void want(Holder& holder, std::uint64_t client, const SharedDefinition& definition,
            const protocol::VariantKey& variant);
  // The device has refused the copy that came from disk: compiles it, and delivers that.
  void replace(Holder& holder, std::uint64_t client, const protocol::VariantKey& variant);
  void release(Holder& holder, const protocol::VariantKey& variant);
  void release_all(Holder& holder);
  // For a holder's new worker.
  void deliver_all(Holder& holder);
  // A worker died while it loaded this variant.
  void blame(std::uint64_t serial);

  const std::map<Key, Entry>& entries() const { return entries_; }

 private:
  using Position = std::map<Key, Entry>::iterator;

  void compile(Position position, std::uint64_t client);
  void finish(Position position, Result<protocol::Image> image, Resolution origin);
  void deliver(Holder& holder, Position position, Resolution origin, const Status& failure = {});
  Position release(Holder& holder, Position position);

  CompilerPool& compilers_;
  const Toolchain& toolchain_;
  metrics::SupervisorStats& stats_;
  std::map<Key, Entry> entries_;
  std::uint64_t serials_ = 0;
};

}  // namespace gantry::supervisor
