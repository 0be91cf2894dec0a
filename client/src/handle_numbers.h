// Numbers for the kernels or the buffers that batches use, which do not depend on the client's handles.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "common/batch_format.h"
#include "gantry/status.h"

namespace gantry::detail {

class ClientState;

// Numbers handles from 1, in the order in which they are met. The draft of a job, a model or a workload owns
// it, and one thread uses it.
class HandleNumbers {
 public:
  // `add` is called for each new handle, to note what it stands for. If that fails, the handle gets no
  // number.
  explicit HandleNumbers(std::function<Status(std::uint64_t handle)> add) : add_(std::move(add)) {}

  // Replaces the handle with its number, and passes on an error of `add`.
  Status renumber(std::uint64_t& handle);
  // Gives renumber() as a function, which must not outlive this object.
  auto renumberer() { return std::bind_front(&HandleNumbers::renumber, this); }

  // Gives nothing for a handle that has no number yet.
  std::optional<std::uint64_t> find(std::uint64_t handle) const;
  // Gives the handles in the order of their numbers.
  const std::vector<std::uint64_t>& handles() const { return handles_; }

 private:
  std::function<Status(std::uint64_t handle)> add_;
  std::map<std::uint64_t, std::uint64_t> numbers_;
  std::vector<std::uint64_t> handles_;
};

// The addresses that earlier batches have stored in one buffer, by offset. Each target is a buffer's number.
using StoredAddresses = std::map<std::uint64_t, wire::Place>;

// Numbers every buffer that a kernel can reach from `buffers` through stored addresses, and gives the
// addresses in each buffer, in the order of the numbers. The address of a buffer that has been freed is left
// out.
Result<std::vector<StoredAddresses>> number_reachable_buffers(ClientState& client, HandleNumbers& buffers);

}  // namespace gantry::detail
