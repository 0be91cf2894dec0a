// A matrix product that the device's own library computes, as an item of a batch:
//
//   out = activation(alpha * a x b + beta * out + bias)
//
// where `a` is m x k, `b` is k x n, `out` is m x n, and `bias` is a row of n. See docs/matmul.md.
#pragma once

#include <cstdint>
#include <optional>

#include "gantry/buffer.h"

namespace gantry {

// Of every matrix and the bias. Sums are taken in float.
enum class MatmulType : std::uint8_t { kF32, kF16, kBf16 };

// kGelu is the approximation with tanh.
enum class Activation : std::uint8_t { kNone, kRelu, kGelu };

// Stored row by row. Strides count elements.
struct Matrix {
  BufferView data{};
  // What is stored is the transpose, as with the weight of a linear layer. Not for `out`.
  bool transposed = false;
  // From one stored row to the next. By default there is no gap.
  std::optional<std::uint64_t> row_stride{};
  // From one matrix of the `count` to the next. By default it follows the last row; 0 uses one input for all.
  std::optional<std::uint64_t> batch_stride{};
};

struct Matmul {
  MatmulType type = MatmulType::kF32;
  std::uint32_t m = 0;
  std::uint32_t n = 0;
  std::uint32_t k = 0;
  Matrix a{};
  Matrix b{};
  // It may not overlap an input.
  Matrix out{};
  std::optional<BufferView> bias{};
  Activation activation = Activation::kNone;
  float alpha = 1;
  // With 0, `out` is not read.
  float beta = 0;
  // How many products, which share the bias.
  std::uint32_t count = 1;
};

}  // namespace gantry
