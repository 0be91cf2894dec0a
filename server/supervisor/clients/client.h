// One client in the supervisor, and its connection as the supervisor sees it.
#pragma once

#include "server/supervisor/clients/client_rings.h"
#include "server/supervisor/scope/scope.h"

namespace gantry::supervisor {

class Domain;
class ModelPublisher;

// A client's connection, over either socket. The frontend owns it, and calls Client::close() before
// destroying it.
class Peer {
 public:
  virtual ~Peer() = default;
  // Answers the latest request, which is the hello at first.
  virtual void respond(v1::AttachResponse response, const SharedDescriptors& descriptors) = 0;
  // The daemon has closed the client, which must not be used again.
  virtual void dropped(const Status& reason) = 0;
};

// A client from its hello until all that it owned is freed. It turns the peer's requests into operations on
// its Scope, and gives that scope and its rings to each worker that it comes to have. It outlives workers,
// and can move between the domains of its device. The Supervisor owns it, and only the event loop's thread
// uses it.
class Client {
 public:
  struct Options {
    std::uint64_t id = 0;
    Identity identity;
    v1::Hello hello;
    bool grpc = false;
  };

  // Joins the domain, and then welcomes the peer with the producer's descriptors. `finished` is posted to
  // the loop when the client can be destroyed.
  Client(Services& services, ModelPublisher& publisher, Options options, ClientRings rings,
         SharedDescriptors producer, Peer& peer, Domain& domain, loop::Callback finished);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // The peer calls these two. Each request gets one response, at once or later. The peer sends the next
  // request only after that, and nothing after close().
  void handle(v1::AttachRequest request);
  void close();

  // Closes the client, and tells the peer why.
  void drop(const Status& reason);
  // Drops the client once the batches that it has submitted so far are done.
  void drain_and_drop(const Status& reason);
  // The client's batches pause during the move, and none is lost.
  void move_to(Domain& domain);
  // Has each worker that gets the client from now on run its items one at a time, for that long from now, so
  // that a fault shows its item.
  void step_for(Duration time) { step_until_ = Clock::now() + time; }

  // The client's Domain calls the next three. attach() gives a worker all that the client has. If the worker
  // has no room, the client keeps its buffers, its calls fail, and it is offered to the worker again each
  // second.
  void attach(Worker& worker);
  // The worker has died. Unanswered calls wait for the next one.
  void detach();
  // Fails the batches and calls that wait for a worker, because none can be had.
  void fail_waiting(const Status& reason);

  std::uint64_t id() const { return options_.id; }
  const Identity& identity() const { return options_.identity; }
  v1::ClientInfo info() const;
  Gpu& gpu() const { return gpu_; }
  bool closing() const { return peer_ == nullptr; }
  // The domain that the client is in, or is moving to.
  Domain& domain() const { return destination_ != nullptr ? *destination_ : *domain_; }
  // How long one of the client's batches may run.
  Duration time_limit() const;
  ClientRings& rings() { return rings_; }
  Scope& scope() { return scope_; }

 private:
  // How far the client is in its domain's worker.
  enum class State : std::uint8_t { kDetached, kAttaching, kAttached, kLeaving, kGone };

  // An error from one of these five is the response to the request.
  Status start(v1::AttachRequest& request);
  Status reload_kernel(const v1::ReloadKernel& request, const OnResult<std::uint64_t>& on_evicted);
  Status export_buffer(Handle exported);
  Status publish_model(v1::PublishModel request, const OnResult<v1::ModelInfo>& done);
  Status unpublish(const v1::AttachRequest& request);
  void open_model(const std::string& name, const OnResult<v1::ModelInfo>& done);
  void answer_disturbed();
  // Gives a callback that does nothing once the client is closing, for work that can outlast it.
  template <typename Callback>
  auto while_open(const Callback& callback);
  void on_buffer(const Result<Handle>& created);
  // Gives a callback that takes a Result and responds, with `fill` putting the value into the response.
  template <typename Fill>
  auto respond_with(Fill fill);
  void respond(const Status& status, v1::AttachResponse response = {},
               const SharedDescriptors& descriptors = {});

  // Bypasses the queue, for a call that means nothing to a later worker.
  void call_directly(protocol::ToWorker request, SharedDescriptors descriptors, OnAnswer on_answer);
  bool wants_to_leave() const { return closing() || destination_ != nullptr; }
  void leave_if_wanted();
  void add_to_worker();
  void back_off(const Status& cause);
  void unmap_all(const loop::Callback& then);
  void left();

  Services& services_;
  ModelPublisher& publisher_;
  Gpu& gpu_;
  Options options_;
  ClientRings rings_;
  Peer* peer_;  // Null once the client is closing.
  Domain* domain_;
  Domain* destination_ = nullptr;
  loop::Callback finished_;
  CallQueue calls_;
  Scope scope_;
  State state_ = State::kDetached;
  Worker* worker_ = nullptr;
  TimePoint step_until_{};
  std::optional<std::uint64_t> work_of_others_;  // As it was when the client last asked.
  loop::Timer retry_{services_.loop};
  bool refused_ = false;                                   // The latest attach() failed.
  std::shared_ptr<bool> open_ = std::make_shared<bool>();  // Null once the client is closing.
};

}  // namespace gantry::supervisor
