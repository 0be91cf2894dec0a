// The state behind a gantry::Client, and the transports that complete it.
#pragma once

#include <atomic>
#include <bitset>
#include <optional>
#include <span>
#include <thread>
#include <unordered_map>
#include <vector>

#include "client/src/address_tables.h"
#include "client/src/findings.h"
#include "client/src/forks.h"
#include "client/src/inventory.h"
#include "client/src/patience.h"
#include "common/channel.h"
#include "common/clock.h"
#include "common/ring_producer.h"
#include "gantry/client.h"
#include "gantry/v1/session.pb.h"

namespace gantry::detail {

// How a batch or a call of a model has ended.
struct Outcome {
  Status status{};
  BatchReport report{};
  std::uint64_t generation = 0;  // Of the model that answered.
  bool of_call = false;
};

// Where the program wants one output of a call, which starts at `offset` in the answer's outputs.
struct OutputPlace {
  std::size_t offset = 0;
  std::span<std::byte> memory{};
};

// What both transports share: the connection and its renewal, the numbering of batches, and their outcomes
// until tickets take them. A subclass for each transport supplies the pure virtual methods.
//
// The Client and its kernels, buffers and tickets share ownership, and one thread at a time uses them all. In
// the child of a fork, every method fails or does nothing.
//
// It outlasts connections. A batch's *number* counts from 1 on each connection, while its *ticket* counts on.
// A call of a model is numbered with the batches, and "batch" below stands for both.
class ClientState {
 public:
  explicit ClientState(const ConnectOptions& options)
      : options_(options), patience_(options.spin, usable_cpus()) {}
  virtual ~ClientState() = default;

  // Whether the client's threads should leave the CPUs to a crowd; see Patience.
  bool yields_to_crowd() const { return connection_.ok() && patience_.yields(busy_clients()); }
  // Whether this process is a child of the one that connected.
  bool inherited() const { return home_.is_left(); }

  // Makes a connection. After a failure the state is that of a lost daemon.
  Status connect();
  const ConnectOptions& options() const { return options_; }
  // Gives FAILED_PRECONDITION, naming the feature, if the daemon cannot check, profile or help to tune.
  Status check_examines(std::string_view feature) const;
  Findings& findings() { return findings_; }
  const DeviceInfo& device() const { return device_; }
  const std::string& device_uuid() const { return device_uuid_; }
  const Inventory& inventory() const { return inventory_; }
  AddressTables& address_tables() { return address_tables_; }
  std::uint64_t reconnections() const { return reconnections_; }
  // Gives the cache's epoch after this client's latest eviction or reload.
  std::uint64_t last_epoch() const { return last_epoch_; }

  // Connects again if need be, and fails if the kernel or buffer was lost and cannot be restored.
  Status ensure_usable(std::uint64_t handle);
  // Sends a request and waits for the response, connecting again if need be. An error in the response becomes
  // the result's. `about` is a handle that the request uses, which is restored first if it was lost.
  Result<v1::AttachResponse> call(v1::AttachRequest request, Descriptors* descriptors = nullptr,
                                  std::uint64_t about = 0);
  // Sends the request that gives a handle up, if the daemon has it.
  void release(std::uint64_t handle, const v1::AttachRequest& request);

  // See Client::label().
  Status label(std::uint64_t buffer, std::string_view name, std::optional<ScalarType> type);

  // These two copy through the daemon, in chunks, after the batches so far.
  Status write(std::uint64_t buffer, std::uint64_t offset, std::span<const std::byte> bytes);
  Status read(std::uint64_t buffer, std::uint64_t offset, std::span<std::byte> bytes);

  // Queues a batch's encoded items, and gives its ticket. It blocks while the queue is full.
  Result<std::uint64_t> submit(std::span<const std::byte> items, std::uint32_t flags, TimePoint deadline);
  // Connects again if need be, ahead of a submit. It looks for a lost daemon only after a pause.
  Status ready_to_submit();
  // Does as submit() does, for a call of a model, but never connects: ready_to_submit() comes first. The
  // outputs are written when the call is seen to succeed, unless its ticket has been abandoned.
  Result<std::uint64_t> submit_call(const wire::CallRequest& request, std::span<const OutputPlace> outputs);
  // This changes whenever a model's number may have become stale: with each new connection, and with each
  // call that gives NOT_FOUND.
  std::uint64_t model_epoch() const { return reconnections_ + models_missed_; }
  // Hands over a ticket's outcome, once. Gives nothing if the batch has not ended by the deadline.
  std::optional<Outcome> await(std::uint64_t ticket, TimePoint deadline);
  // Drops a ticket's outcome, now or when it comes, since nobody will ask for it.
  void abandon(std::uint64_t ticket);
  // Waits for every batch so far, and keeps their outcomes.
  Status drain();
  // Does as drain() does, but gives false if the deadline passes first.
  bool drain_by(TimePoint deadline);

  // Maps a new host buffer into the program, given the descriptors that came with it. The caller keeps the
  // mapping until it has called forget_host_buffer().
  Result<Mapping> add_host_buffer(const v1::BufferHandle& buffer, std::uint64_t size,
                                  const Descriptors& descriptors);
  virtual void forget_host_buffer(std::uint64_t handle) { host_buffers_.erase(handle); }
  // Gives nothing unless the handle is a host buffer's.
  std::optional<std::span<std::byte>> host_buffer(std::uint64_t handle) const;

  // See Client::descriptor().
  int descriptor();
  // Ends the connection for good. Later calls give CANCELLED.
  void close();

 protected:
  // Sends a new connection's first request, and learns of the device from the response.
  Result<v1::AttachResponse> greet(Descriptors* descriptors);
  // Does as call() does, but never connects again.
  Result<v1::AttachResponse> call_once(const v1::AttachRequest& request, Descriptors* descriptors);

  // Opens the transport's connection, and calls greet().
  virtual Status link() = 0;
  // Gives what becomes readable when a batch ends on the present connection.
  virtual int transport_descriptor() = 0;
  // Calls lose() if the daemon is known to have gone. It does not wait.
  virtual void look_for_loss() = 0;
  // A time at which the daemon is known to have been there. It is asked only while the connection is good.
  virtual TimePoint daemon_seen() const { return {}; }
  // The daemon's latest count. It is asked only while the connection is good.
  virtual std::uint32_t busy_clients() const = 0;
  // Sends one request and waits for its response. An error means that the connection is lost.
  virtual Result<v1::AttachResponse> exchange(const v1::AttachRequest& request, Descriptors* descriptors) = 0;
  // Sends batch submitted() + 1, waiting for room if it must.
  virtual Status send(std::span<const std::byte> items, std::uint32_t flags, TimePoint deadline) = 0;
  virtual Status send_call(const wire::CallRequest& request) = 0;
  // Returns when done() reaches `number`, the deadline passes or the connection is lost.
  virtual void advance(std::uint64_t number, TimePoint deadline) = 0;
  virtual Result<Mapping> map_host_buffer(const v1::BufferHandle& buffer, std::uint64_t size,
                                          const Descriptors& descriptors) = 0;
  virtual void disconnect() = 0;

  // Keeps a batch's outcome for its ticket, in place of any earlier one. A batch that is done and has no
  // outcome recorded has succeeded.
  void record(std::uint64_t number, Outcome outcome);
  // Keeps what the daemon has found in a checked or profiled batch, for its ticket.
  void record_findings(std::uint64_t number, const v1::Findings& found);
  // Whether a batch in flight is a call of a model.
  bool is_call(std::uint64_t number) const { return calls_.test(number % wire::kSlots); }
  // Copies a call's outputs to the program, and records its success. It does nothing if the call has failed.
  void deliver(std::uint64_t number, const wire::CallAnswer& answer);
  void set_done(std::uint64_t number) { done_ = number; }
  // Marks the connection as lost, unless `reason` is OK. Later calls fail with the first reason given, or
  // connect again if that is UNAVAILABLE.
  void lose(const Status& reason);

  std::uint64_t submitted() const { return submitted_; }
  std::uint64_t done() const { return done_; }
  // Gives the number of the latest batch that a ticket has shown to be aborted or dropped.
  std::uint64_t seen_abort() const { return seen_abort_; }
  TimePoint last_submit() const { return last_submit_; }
  const Status& connection() const { return connection_; }
  Patience& patience() { return patience_; }

 private:
  class Turn;

  Status ensure_connected();
  // Fails the batches that were in flight on the lost connection, and marks every handle as lost.
  void write_off_connection();
  // Sets a lost kernel or published buffer up again in the new daemon.
  Status restore(std::uint64_t handle);
  void watch_transport();
  // Counts a batch that has been sent, and gives its ticket.
  std::uint64_t count_sent(bool call);
  // Gives 0 for a batch of an earlier connection.
  std::uint64_t number_of(std::uint64_t ticket) const { return ticket - std::min(ticket, earlier_batches_); }

  HomeProcess home_;
  // The thread that is in a call, if any. Only builds with checks set it.
  mutable std::atomic<std::thread::id> caller_;
  ConnectOptions options_;
  Patience patience_;
  DeviceInfo device_;
  std::string device_uuid_;
  Inventory inventory_;
  AddressTables address_tables_;
  Findings findings_;
  bool daemon_examines_ = false;
  Descriptor events_;
  bool linked_ = false;
  TimePoint last_submit_{};
  std::uint64_t reconnections_ = 0;
  std::uint64_t earlier_batches_ = 0;
  Status connection_;
  std::uint64_t submitted_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t seen_abort_ = 0;
  std::uint64_t last_epoch_ = 0;
  std::uint64_t models_missed_ = 0;
  std::unordered_map<std::uint64_t, Outcome> outcomes_;
  decltype(outcomes_)::node_type spare_outcome_;  // Kept so that a warm call allocates nothing.
  // These four are indexed by the slots of the batches in flight. The last is empty until the first call.
  std::bitset<wire::kSlots> abandoned_;
  std::bitset<wire::kSlots> calls_;
  std::bitset<wire::kSlots> reported_;
  std::vector<std::vector<OutputPlace>> output_places_;
  std::unordered_map<std::uint64_t, std::span<std::byte>> host_buffers_;
};

// Neither of these connects.
std::unique_ptr<ClientState> make_shm_client_state(const ConnectOptions& options);
std::unique_ptr<ClientState> make_grpc_client_state(const ConnectOptions& options);

}  // namespace gantry::detail
