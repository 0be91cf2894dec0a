#include "client/src/holdings.h"

#include <algorithm>
#include <map>
#include <vector>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "common/handle.h"

namespace gantry::detail {
namespace {

// Gives the generation that the client sees now of each published buffer, which only a batch reports.
Result<std::map<std::uint64_t, std::uint64_t>> generations_seen(Client& client) {
  Ticket ticket = client.submit(Batch());
  GANTRY_TRY(ticket.wait());
  std::map<std::uint64_t, std::uint64_t> seen;
  for (const auto& [handle, number] : ticket.report().generations) seen[handle] = number;
  return seen;
}

}  // namespace

Result<const v1::KernelDefinition*> held_kernel(const ClientState& client, std::uint64_t handle) {
  const v1::KernelDefinition* definition = client.inventory().kernel(handle);
  if (definition == nullptr) return unknown_handle("kernel", Handle(handle));
  return definition;
}

Result<HeldBuffer> held_buffer(const ClientState& client, std::uint64_t handle) {
  const Inventory& inventory = client.inventory();
  const auto size = inventory.size_of(handle);
  if (!size) return unknown_handle("buffer", Handle(handle));
  HeldBuffer buffer{*size, inventory.label(handle), client.host_buffer(handle).has_value()};
  if (const auto& opening = inventory.restorer(handle)) buffer.published = opening->open_published();
  return buffer;
}

Status read_in_pieces(Client& client, std::uint64_t handle, const PieceSink& sink, std::string_view context) {
  const auto buffer = held_buffer(*Access::state(client), handle);
  GANTRY_TRY(buffer);
  std::vector<std::byte> piece;
  for (std::uint64_t at = 0; at < buffer->size; at += piece.size()) {
    piece.resize(std::min<std::uint64_t>(wire::kMaxChunkBytes, buffer->size - at));
    const Status status = client.read({handle, at, piece.size()}, piece);
    GANTRY_TRY(context.empty() ? status : within(context, status));
    GANTRY_TRY(sink(at, piece));
  }
  return {};
}

Status read_one_generation(Client& client, std::span<const std::uint64_t> handles,
                           const std::function<Status()>& read) {
  ClientState& state = *Access::state(client);
  std::map<std::uint64_t, std::string> published;
  for (const std::uint64_t handle : handles) {
    const auto buffer = held_buffer(state, handle);
    GANTRY_TRY(buffer);
    if (!buffer->published) continue;
    GANTRY_TRY(state.ensure_usable(handle));
    published[handle] = buffer->published->name();
  }
  if (published.empty()) return read();
  auto before = generations_seen(client);
  GANTRY_TRY(before);
  GANTRY_TRY(read());
  auto after = generations_seen(client);
  GANTRY_TRY(after);
  for (const auto& [handle, name] : published) {
    if ((*after)[handle] != (*before)[handle])
      return error(Code::kAborted, "'{}' was published again while it was being saved; try again", name);
  }
  return {};
}

}  // namespace gantry::detail
