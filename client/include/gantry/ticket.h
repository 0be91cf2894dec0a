// The outcome, now or later, of a submitted batch or call.
//
//   gantry::Ticket ticket = gpu.submit(batch);
//   while (!ticket.poll()) do_other_work();
//   gantry::Status done = ticket.wait();
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "gantry/launch.h"
#include "gantry/status.h"

namespace gantry {

namespace detail {
struct Access;
class ClientState;
}  // namespace detail

class Published;

// The program owns a ticket, and the thread that uses its client uses it. Destroying a ticket neither waits
// for its batch nor cancels it.
class Ticket {
 public:
  Ticket(Ticket&& other) noexcept;
  Ticket& operator=(Ticket other) noexcept;
  ~Ticket();

  // Blocks until the batch has ended, and gives its outcome. Later calls give the same outcome at once.
  Status wait();
  // Does as wait() does, but gives nothing if the batch has not ended within the timeout.
  std::optional<Status> wait_for(std::chrono::nanoseconds timeout);
  // Does as wait_for() does, with no time to wait.
  std::optional<Status> poll();

  // Gives the report. It is empty until the batch has been seen to end. Only a batch that asked for one, and
  // has succeeded, has `launches`.
  const BatchReport& report() const { return report_; }
  // Gives the generation of a published buffer that the batch saw, or 0 until the batch has been seen to
  // succeed.
  std::uint64_t generation(const Published& published) const;
  // Gives the generation of the model that answered a call, or 0 until the call has been seen to succeed.
  std::uint64_t generation() const;

 private:
  friend struct detail::Access;
  Ticket() = default;

  std::shared_ptr<detail::ClientState> client_;  // Null once the outcome is known.
  // Until the outcome is known, what the client knows the ticket by. Afterwards, what generation() gives.
  std::uint64_t number_ = 0;
  Status status_;
  BatchReport report_;
};

}  // namespace gantry
