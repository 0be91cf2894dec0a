// Encodes one matrix of a matmul.
#pragma once

#include <optional>

#include "common/batch_format.h"

namespace gantry::wire {

inline MatrixView matrix_view(Place place, std::uint64_t size, bool transposed,
                              std::optional<std::uint64_t> row_stride,
                              std::optional<std::uint64_t> batch_stride) {
  MatrixView view{place, size, 0, row_stride.value_or(0), batch_stride.value_or(0)};
  if (transposed) view.flags |= kTransposed;
  if (row_stride) view.flags |= kHasRowStride;
  if (batch_stride) view.flags |= kHasBatchStride;
  return view;
}

}  // namespace gantry::wire
