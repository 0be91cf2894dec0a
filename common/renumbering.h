// Copies a batch's items with other handles, so that the batch can run on other kernels and buffers. Any
// thread may call this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "gantry/status.h"

namespace gantry::wire {

// Each function replaces the handle that it is given. None is called for a null pointer.
struct Renumbering {
  using Replace = std::function<Status(std::uint64_t& handle)>;

  Replace kernel;
  Replace buffer;
  // This one is called in place of `buffer` for the destination of a copy, a fill or a matmul.
  Replace written = buffer;
};

// Appends the encoded items to `out`, with their handles replaced. An error names the item.
Status append_renumbered(std::span<const std::byte> items, const Renumbering& renumbering, std::string& out);

}  // namespace gantry::wire
