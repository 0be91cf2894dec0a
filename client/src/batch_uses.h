// Which bytes of which buffers a batch's items use.
#pragma once

#include "common/batch_reader.h"

namespace gantry::detail {

enum class Touch : std::uint8_t { kRead, kWriteAll, kWriteSome };

// Calls on_kernel(handle) for each launch of an encoded batch, and on_buffer(place, size, touch) for each
// range of a buffer that an item uses. A kernel may touch any part of a buffer that it is given.
template <typename OnKernel, typename OnBuffer>
void for_each_use(std::span<const std::byte> items, const OnKernel& on_kernel, const OnBuffer& on_buffer) {
  for (wire::BatchReader reader(items); !reader.at_end();) {
    reader.next(
        [&](const wire::Launch& launch) {
          on_kernel(launch.item.kernel);
          for (const wire::Argument& arg : launch.args_and_relocations()) {
            if (arg.names_buffer()) on_buffer(wire::Place{arg.buffer, 0}, UINT64_MAX, Touch::kWriteSome);
          }
        },
        [&](const wire::CopyItem& copy) {
          on_buffer(copy.from, copy.size, Touch::kRead);
          on_buffer(copy.to, copy.size, Touch::kWriteAll);
        },
        [&](const wire::FillItem& fill) { on_buffer(fill.to, fill.size, Touch::kWriteAll); },
        [&](const wire::MatmulItem& product) {
          on_buffer(product.a.place, product.a.size, Touch::kRead);
          on_buffer(product.b.place, product.b.size, Touch::kRead);
          on_buffer(product.bias, product.bias_size, Touch::kRead);
          on_buffer(product.out.place, product.out.size, Touch::kWriteSome);
        },
        [&](const wire::Addresses& addresses) {
          on_buffer(addresses.item.to, addresses.size(), Touch::kWriteAll);
          // A launch of the batch may follow the addresses.
          for (const wire::Place& target : addresses.targets)
            on_buffer(wire::Place{target.buffer, 0}, UINT64_MAX, Touch::kWriteSome);
        },
        [](wire::Malformed /*item*/) {});
  }
}

}  // namespace gantry::detail
