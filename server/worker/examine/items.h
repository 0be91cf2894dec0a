// A batch's items as messages name them.
#pragma once

#include "server/worker/plan/scope.h"

namespace gantry::worker {

// What one item is and uses. It is a plain value, so any thread may keep it.
struct ItemFacts {
  struct Use {
    Handle buffer;
    std::string as;  // A parameter's name, or a matmul's operand. It is empty for a copy or a fill.
  };

  // Gives "item 1 (launch poke)" or "item 0 (copy)".
  std::string label() const;
  // Whether the item is a launch that runs no block.
  bool is_empty_launch() const { return program && device::volume(grid) == 0; }
  // Gives null unless the item names that buffer.
  const Use* use_of(Handle buffer) const;

  std::size_t index = 0;
  std::string name{};  // The kernel's name, or "copy", "fill" or "matmul".
  // Whether the item computes values. A copy or a fill only puts them somewhere.
  bool computes = false;
  std::shared_ptr<const launch::Program> program{};  // Only a launch has these two.
  Dim3 grid{};
  std::vector<Use> uses{};
};

// Lists the items of the batch with that number. It is safe on any bytes, and stops at an item that could not
// run. The first `own_items` are the worker's own, and the others count from 0 after them.
std::vector<ItemFacts> describe_items(std::span<const std::byte> batch, Scope& scope, std::uint64_t number,
                                      std::size_t own_items = 0);

}  // namespace gantry::worker
