// Which bytes of which buffers a batch's items use.
#pragma once

#include "common/batch_reader.h"

namespace gantry::detail {

enum class Touch : std::uint8_t { kRead, kWriteAll, kWriteSome };

// Calls visit(place, size, touch). A kernel may touch any part of a buffer that it is given.
template <typename Visit>
void for_each_use(const wire::Item& item, const Visit& visit) {
  if (item.copy != nullptr) {
    visit(item.copy->from, item.copy->size, Touch::kRead);
    visit(item.copy->to, item.copy->size, Touch::kWriteAll);
  }
  if (item.fill != nullptr) visit(item.fill->to, item.fill->size, Touch::kWriteAll);
  if (const wire::MatmulItem* product = item.matmul) {
    visit(product->a.place, product->a.size, Touch::kRead);
    visit(product->b.place, product->b.size, Touch::kRead);
    visit(product->bias, product->bias_size, Touch::kRead);
    visit(product->out.place, product->out.size, Touch::kWriteSome);
  }
  for (const wire::Argument& arg : item.args) {
    if (arg.kind == wire::ArgKind::kPointer) visit(wire::Place{arg.buffer, 0}, UINT64_MAX, Touch::kWriteSome);
  }
}

}  // namespace gantry::detail
