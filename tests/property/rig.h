// A worker's real lanes and cache over the fake device. The test plays the dispatcher, the compiler and the
// clients, all on one thread.
#pragma once

#include <list>

#include "common/ring_producer.h"
#include "server/worker/run/lane.h"
#include "tests/property/fake_device.h"

namespace gantry::testing {

std::shared_ptr<launch::Program> make_program(const std::string& digest,
                                              const std::vector<std::string>& params);

class Rig final : private worker::KernelCache::Listener {
 public:
  struct Client {
    // Steps the lane until it has nothing to do.
    void settle() const;
    void submit(std::span<const std::byte> items, std::uint32_t flags = 0);
    void add_kernel(std::uint64_t handle, std::shared_ptr<const launch::Program> program) const;
    launch::LaunchSite& site(std::uint64_t handle) const;

    wire::RingProducer ring;
    Mapping request_area;
    std::unique_ptr<worker::Lane> lane;
  };

  Rig(std::size_t max_variants, bool replay);

  // It chooses the client's number.
  Client& add_client(worker::Lane::Options options = {});
  const worker::Shared& shared() const { return shared_; }
  // Each ends the compile of wanted[index]. A module's code is "DIGEST VALUE...".
  void load(std::size_t index, bool waits = false);
  void fail(std::size_t index);
  // Takes the results of the background threads, such as graphs.
  void collect_mail() { background_.mailbox().run_all(); }
  // Starts a call that waits for a quiet moment, if there is one.
  void allow_stall() {
    if (background_.waiting_since() && !background_.stalling())
      background_.start_stall(Clock::now(), stats.load_wait);
  }

  FakeDevice device;
  metrics::WorkerStats stats;
  worker::KernelCache cache;
  // The compiles that have been asked for and have not ended, oldest first.
  std::vector<launch::Variant*> wanted;
  std::vector<std::string> warnings;

 private:
  void on_wanted(const launch::Variant& variant, std::uint64_t client) override;
  void on_evicted(worker::Variants variants) override;
  launch::Variant& take_wanted(std::size_t index);

  worker::Background background_;
  worker::MatmulCache matmuls_{device, background_};
  worker::Switchboard board_{[](std::uint64_t /*model*/) {}, 2, false};
  worker::Shared shared_;
  std::list<Client> clients_;
};

}  // namespace gantry::testing
