// Reads back the kernels and buffers that a client holds, for saving or tuning its batches. Only the client's
// thread calls these functions.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "client/src/inventory.h"
#include "gantry/client.h"

namespace gantry::detail {

struct HeldBuffer {
  std::uint64_t size = 0;  // In bytes.
  BufferLabel label{};
  bool host = false;
  // The request that opens the buffer, if it is published.
  std::optional<v1::OpenPublished> published{};
};

// These two send no request, and give NOT_FOUND for a handle that the client does not hold.
Result<const v1::KernelDefinition*> held_kernel(const ClientState& client, std::uint64_t handle);
Result<HeldBuffer> held_buffer(const ClientState& client, std::uint64_t handle);

// Takes the piece of a buffer that starts at this offset.
using PieceSink = std::function<Status(std::uint64_t offset, std::span<const std::byte> piece)>;

// Gives the sink all of a buffer in rising order, and passes its errors on. An error in reading starts with
// `context`, unless that is empty.
Status read_in_pieces(Client& client, std::uint64_t handle, const PieceSink& sink,
                      std::string_view context = {});

// Calls `read`, which reads these buffers. It gives ABORTED if one of them was published again meanwhile,
// since the bytes may then be those of two generations.
Status read_one_generation(Client& client, std::span<const std::uint64_t> handles,
                           const std::function<Status()>& read);

}  // namespace gantry::detail
