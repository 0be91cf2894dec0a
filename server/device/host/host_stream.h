// A stream of the host device: a queue, and a thread that starts at first use and sleeps when idle.
// The caller and that thread share a lock, which neither holds while anything runs.
#pragma once

#include <sched.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/device/device.h"
#include "server/device/host/op_list.h"

namespace gantry::device::host {

class HostStream final : public Stream {
 public:
  explicit HostStream(Signals& signals);
  ~HostStream() override;

  Status run(const Op& op) override;
  Status replay(Graph& graph) override;
  Status signal(std::size_t index, std::uint64_t value) override;
  Status health() override { return {}; }

 private:
  template <typename Work>
  Status queue(const Work& work);
  void serve();

  Signals& signals_;
  cpu_set_t cpus_{};  // Its creator's. The thread that first uses it may be pinned.
  std::mutex mutex_;
  std::condition_variable changed_;
  OpList queued_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace gantry::device::host
