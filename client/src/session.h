// What both transports share: the numbering of batches, and their outcomes until tickets take them.
// It is used by its client's thread.
#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <unordered_map>

#include "common/channel.h"
#include "common/clock.h"
#include "common/ring_layout.h"
#include "gantry/client.h"
#include "gantry/v1/session.pb.h"

namespace gantry::detail {

struct Outcome {
  Status status{};
  BatchReport report{};
};

class Session {
 public:
  explicit Session(const ConnectOptions& options) : spin_(options.spin.value_or(default_spin())) {}
  virtual ~Session() = default;

  const DeviceInfo& device() const { return device_; }
  std::uint64_t last_epoch() const { return last_epoch_; }

  // A request and its response. The response's error becomes the result's.
  Result<v1::AttachResponse> call(v1::AttachRequest request, Descriptors* descriptors = nullptr);

  // Copies through the daemon, in chunks, after the batches so far.
  Status write(std::uint64_t buffer, std::uint64_t offset, std::span<const std::byte> bytes);
  Status read(std::uint64_t buffer, std::uint64_t offset, std::span<std::byte> bytes);

  // Gives the batch's number.
  Result<std::uint64_t> submit(std::span<const std::byte> items, std::uint32_t flags, TimePoint deadline);
  // Hands over the outcome, once. Nothing if the batch has not ended by the deadline.
  std::optional<Outcome> await(std::uint64_t number, TimePoint deadline);
  // Nobody will ask for this outcome.
  void abandon(std::uint64_t number);
  // Waits for every batch so far, and keeps their outcomes.
  Status drain();

  // The program's view of a new host buffer, given the descriptors that came with it.
  Result<Mapping> add_host_buffer(std::uint64_t handle, std::uint64_t size, const Descriptors& descriptors);
  virtual void forget_host_buffer(std::uint64_t handle) { host_buffers_.erase(handle); }
  std::optional<std::span<std::byte>> host_buffer(std::uint64_t handle) const;

  virtual int descriptor() = 0;
  void close();

 protected:
  Result<v1::AttachResponse> greet(const ConnectOptions& options, Descriptors* descriptors);

  virtual Result<v1::AttachResponse> exchange(v1::AttachRequest request, Descriptors* descriptors) = 0;
  // Sends batch submitted() + 1, waiting for room if it must.
  virtual Status send(std::span<const std::byte> items, std::uint32_t flags, TimePoint deadline) = 0;
  // Returns when done() reaches `number`, the deadline passes or the connection is lost.
  virtual void advance(std::uint64_t number, TimePoint deadline) = 0;
  virtual Result<Mapping> map_host_buffer(std::uint64_t handle, std::uint64_t size,
                                          const Descriptors& descriptors) = 0;
  virtual void disconnect() = 0;

  // A batch with no outcome recorded when it is done has succeeded. The last outcome recorded counts.
  void record(std::uint64_t number, Outcome outcome);
  void set_done(std::uint64_t number) { done_ = number; }
  // Every later call fails with the first error given.
  void lose(const Status& reason);

  std::uint64_t submitted() const { return submitted_; }
  std::uint64_t done() const { return done_; }
  std::uint64_t seen_abort() const { return seen_abort_; }
  const Status& connection() const { return connection_; }
  Duration spin() const { return spin_; }

 private:
  Duration spin_;
  DeviceInfo device_;
  Status connection_;
  std::uint64_t submitted_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t seen_abort_ = 0;
  std::uint64_t last_epoch_ = 0;
  std::unordered_map<std::uint64_t, Outcome> outcomes_;
  std::bitset<wire::kSlots> abandoned_;
  std::unordered_map<std::uint64_t, std::span<std::byte>> host_buffers_;
};

Result<std::shared_ptr<Session>> connect_shm(const ConnectOptions& options);
Result<std::shared_ptr<Session>> connect_grpc(const ConnectOptions& options);

}  // namespace gantry::detail
