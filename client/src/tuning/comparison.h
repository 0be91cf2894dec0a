// Whether a candidate's outputs agree with those of the first.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "client/src/tuning/workload.h"

namespace gantry::tuning {

// What the first candidate that ran has left in one buffer. A Testbed owns it, and tune()'s thread uses it.
class ExpectedOutput {
 public:
  // `contents` is all of the buffer. It and the buffer must outlive this object.
  ExpectedOutput(const UsedBuffer& buffer, std::span<const std::byte> contents,
                 std::optional<double> tolerance);

  // Compares the outputs that lie in a piece of the buffer, which starts at a multiple of 8 bytes. An error
  // is DATA_LOSS, and names the first element that is too far off.
  Status compare(std::uint64_t offset, std::span<const std::byte> piece);

 private:
  bool is_close(double expected, double found);
  double unit();

  const UsedBuffer& buffer_;
  std::span<const std::byte> contents_;
  ScalarType type_;  // It is u8 for a buffer of unknown type.
  double tolerance_;
  std::optional<double> unit_;
};

}  // namespace gantry::tuning
