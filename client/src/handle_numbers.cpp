#include "client/src/handle_numbers.h"

#include "client/src/client_state.h"
#include "common/errors.h"

namespace gantry::detail {

Status HandleNumbers::renumber(std::uint64_t& handle) {
  if (!numbers_.contains(handle)) {
    GANTRY_TRY(add_(handle));
    handles_.push_back(handle);
    numbers_[handle] = handles_.size();
  }
  handle = numbers_[handle];
  return {};
}

std::optional<std::uint64_t> HandleNumbers::find(std::uint64_t handle) const {
  const auto found = numbers_.find(handle);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

Result<std::vector<StoredAddresses>> number_reachable_buffers(ClientState& client, HandleNumbers& buffers) {
  std::vector<StoredAddresses> tables;
  // The handles grow in the loop, since a target may hold addresses itself.
  while (tables.size() < buffers.handles().size()) {
    StoredAddresses table;
    for (auto [offset, target] : client.address_tables().stored_in(buffers.handles()[tables.size()])) {
      if (!client.inventory().size_of(target.buffer)) continue;
      GANTRY_TRY(buffers.renumber(target.buffer));
      table[offset] = target;
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace gantry::detail
