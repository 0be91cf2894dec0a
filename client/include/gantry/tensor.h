// The argument for a parameter such as "tensor<f32, 2> x": a place in a buffer, and how elements lie there.
// It owns nothing. The daemon checks it against the declaration and the buffer's size.
//
//   batch.launch(blur, gantry::tensor(image, {rows, columns}));
//   batch.launch(blur, gantry::tensor(image, {columns, rows}, {1, columns}));  // Its transpose.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "gantry/buffer.h"
#include "gantry/launch.h"
#include "gantry/scalar_type.h"

namespace gantry {

// A number of elements for each dimension: {rows, columns}.
class Extents {
 public:
  template <std::integral... T>
    requires(sizeof...(T) <= kMaxRank)
  Extents(T... values) : values_{static_cast<std::int64_t>(values)...}, size_(sizeof...(T)) {}
  // More than kMaxRank values fail the batch that uses them.
  Extents(std::span<const std::int64_t> values) : size_(std::min(values.size(), kMaxRank + 1)) {
    std::copy_n(values.begin(), size_, values_.begin());
  }

  std::span<const std::int64_t> values() const { return {values_.data(), size_}; }

 private:
  std::array<std::int64_t, kMaxRank + 1> values_{};
  std::size_t size_;
};

struct Tensor {
  // This view starts at the first element.
  BufferView data{};
  ScalarType type = ScalarType::kF32;
  Extents shape{};
  // Strides count elements, and none is negative. By default the last dimension is contiguous, and there are
  // no gaps.
  Extents strides{};
};

// Gives a tensor that starts at the buffer's first element, and has the buffer's element type.
template <typename T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
Tensor tensor(const Buffer<T>& buffer, const Extents& shape, const Extents& strides = {}) {
  return {buffer, *detail::scalar_type_of<T>(), shape, strides};
}

}  // namespace gantry
