// Gets code into and out of the kernel cache.
#pragma once

#include <list>

#include "server/worker/code/recorded_loader.h"
#include "server/worker/run/dispatcher.h"
#include "server/worker/supervisor_link.h"

namespace gantry::worker {

// Asks the supervisor for variants, loads them, unloads evicted ones after their last use, and reloads
// kernels. The Worker owns it, and only the dispatch thread uses it. A method that takes a call answers it,
// now or later.
class CodeManager final : public KernelCache::Listener {
 public:
  // The cache and the dispatcher need not be constructed yet.
  CodeManager(const Shared& shared, Dispatcher& dispatcher, SupervisorLink& link)
      : shared_(shared),
        dispatcher_(dispatcher),
        link_(link),
        modules_(shared.device, shared.background, shared.stats),
        recorded_(shared.device, shared.background, shared.stats) {}

  // What takes too long for the dispatch thread to learn of an image. Any thread may call read_code().
  struct CodeFacts {
    std::string fingerprint;                  // See ModuleLoader.
    std::optional<std::string> assert_texts;  // See Variant.
  };
  static CodeFacts read_code(const protocol::Image& image);

  // Loads a variant that has been compiled, or fails it. `code` is what its message carried.
  void load(protocol::Compiled compiled, CodeFacts facts, Descriptors code);
  void evict(std::uint64_t call, const protocol::Evict& request);
  // Once the batches that must run the old code are done, this compiles the new code's variants, switches the
  // kernels, and prepares the lane's batches again. If any variant fails, no kernel switches.
  void reload(std::uint64_t call, Lane& lane, const protocol::Reload& request);
  // Forgets a client's reloads without answering. Call it before the client's lane goes.
  void cancel_reloads(std::uint64_t client);
  // Call after a lane has gone. Tells the supervisor not to compile what only clients that have left waited
  // for.
  void abandon_compiles();

 private:
  struct Switch {
    Handle handle;
    std::shared_ptr<const Program> program;
    std::vector<Pin<Variant>> needed{};
  };
  struct Reload {
    std::uint64_t call;
    std::uint64_t client;
    std::vector<Switch> switches{};
    Status refusal{};
  };

  void on_wanted(const Variant& variant, std::uint64_t client) override;
  void on_evicted(Variants variants) override;
  void finish_load(Variant& variant, const Result<SharedModule>& module);
  void report_unloaded(const Variants& variants);
  void start_reload(Reload reload);
  void finish_reloads();
  Status switch_code(const Reload& reload);

  Shared shared_;
  Dispatcher& dispatcher_;
  SupervisorLink& link_;
  ModuleLoader modules_;
  RecordedLoader recorded_;
  std::list<Reload> reloads_;
  bool has_abandoned_ = false;
};

}  // namespace gantry::worker
