// gantry.Ticket. Until its batch or its call of a model has been seen to end, it is used under its
// connection's mutex.
#pragma once

#include <functional>

#include "client/python/src/batch.h"

namespace gantry::python {

// The base of gantry.Published.
struct Opened {
  std::shared_ptr<Memory> memory;
  std::shared_ptr<Published> published;
};

class PendingBatch {
 public:
  // Submits, specializes or prepares a batch.
  using Start = std::function<Ticket(Client&, const Batch&)>;

  // `reported` says whether `start` asks for a report. The constructor throws if the batch holds a mistake.
  PendingBatch(Connection& connection, BatchBuilder& batch, bool reported, const Start& start);
  // `submit` starts a call of a model, under the mutex. The object keeps the call's outputs alive.
  PendingBatch(Connection& connection, nb::object outputs, const std::function<Ticket()>& submit);
  PendingBatch(PendingBatch&&) = default;
  ~PendingBatch();

  // Gives false if the time passes first. It throws the batch's error.
  bool wait_for(std::chrono::nanoseconds timeout);
  // report() and generation() wait for the batch.
  nb::object report();
  std::uint64_t generation(const Opened& opened);
  // Gives an empty report until the batch has been seen to end. It neither waits nor throws.
  const BatchReport& report_so_far() const;
  // Gives 0 until a call has been seen to succeed.
  std::uint64_t model_generation() const { return outcome_ ? ticket_->generation() : 0; }
  bool is_call() const { return outputs_.is_valid(); }

 private:
  std::shared_ptr<Connection> connection_;
  nb::object outputs_;
  std::unique_ptr<Ticket> ticket_;
  std::optional<Status> outcome_;
  // The kernel of each launch, if there will be a report.
  std::optional<std::vector<nb::object>> kernels_;
};

}  // namespace gantry::python
