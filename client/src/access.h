// The state behind the public classes, and the library's way to it.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "client/src/header_search.h"
#include "common/batch_writer.h"
#include "common/descriptor.h"
#include "common/signature.h"
#include "gantry/client.h"

namespace gantry::detail {

// What a Kernel owns. Destroying it releases the handle in the daemon.
struct KernelState {
  std::shared_ptr<ClientState> client;  // Null for a kernel that `gantry pack` only describes.
  std::uint64_t handle = 0;
  std::string name;
  Signature signature;
  // The index of each parameter that is a typed pointer, and what it points to.
  std::vector<std::pair<std::uint32_t, ScalarType>> pointees;
  HeaderSearch search;

  // Sets the signature and the pointees.
  void declare(Signature declared);
  ~KernelState();
};

// One tensor of a published buffer.
struct OpenedTensor {
  Tensor tensor;
  std::string stored_type;
};

// What an UntypedBuffer owns. Destroying it frees the buffer in the daemon.
struct BufferState {
  std::shared_ptr<ClientState> client;
  BufferView view;
  Mapping host;
  std::map<std::string, OpenedTensor, std::less<>> tensors;  // Empty unless the buffer is published.

  ~BufferState();
};

// What a Batch owns: its items, encoded as the worker reads them.
struct BatchState {
  wire::BatchWriter writer;
  std::size_t items = 0;
  std::vector<Arg> flattened;  // Room for a launch with tensors or structs.
  bool fills_addresses = false;
  Status mistake;  // The first mistake in building the batch.
};

// The one friend of the public classes, through which the library reaches their private members.
struct Access {
  template <typename Owner>
  static auto& state(Owner& owner) {
    return owner.state_;
  }
  static std::tuple<wire::ArgKind, std::uint64_t, std::uint64_t> parts(const Arg& arg) {
    return {static_cast<wire::ArgKind>(arg.kind_), arg.value_, arg.source_};
  }
  // Gives null unless the argument is a tensor.
  static const Tensor* tensor(const Arg& arg) {
    return arg.kind_ == Arg::Kind::kTensor ? reinterpret_cast<const Tensor*>(arg.source_) : nullptr;
  }
  // Gives null unless the argument is a Struct.
  static const Struct* as_struct(const Arg& arg) {
    return arg.kind_ == Arg::Kind::kStruct ? reinterpret_cast<const Struct*>(arg.source_) : nullptr;
  }
  static Client client(std::shared_ptr<ClientState> state) { return Client(std::move(state)); }

  // Gives the ticket for a submitted batch, or one that already holds the error of submitting it.
  static Ticket ticket(const std::shared_ptr<ClientState>& client, const Result<std::uint64_t>& number) {
    Ticket ticket;
    if (number.ok()) {
      ticket.client_ = client;
      ticket.number_ = *number;
    } else {
      ticket.status_ = number.status();
    }
    return ticket;
  }
  // Gives the error of submitting, for a ticket that has not been waited for.
  static const Status& refusal(const Ticket& ticket) { return ticket.status_; }
  // Gives the ticket of a call that has succeeded without reaching the daemon.
  static Ticket answered_ticket(std::uint64_t generation) {
    Ticket ticket;
    ticket.number_ = generation;
    return ticket;
  }
};

// Gives a batch with the same items and any mistake.
inline Batch copy_of(const Batch& batch) {
  Batch copy;
  if (const auto& state = Access::state(batch)) Access::state(copy) = std::make_unique<BatchState>(*state);
  return copy;
}

// Gives a batch that has only this mistake.
inline Batch mistaken_batch(Status mistake) {
  Batch batch;
  (Access::state(batch) = std::make_unique<BatchState>())->mistake = std::move(mistake);
  return batch;
}

// Refuses a batch of this client that would give a kernel a stale address, and notes nothing of the batch.
Status check_addresses(ClientState& client, std::span<const std::byte> items);

}  // namespace gantry::detail
