#include "client/src/tuning/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/errors.h"
#include "common/scalar.h"

namespace gantry::tuning {
namespace {

// Each default allows for a few roundings in the type, or for a long sum in another order.
double default_tolerance(ScalarType type) {
  switch (type) {
    case ScalarType::kF64:
      return 1e-6;
    case ScalarType::kF32:
      return 1e-3;
    case ScalarType::kF16:
      return 1e-2;
    default:
      return 4e-2;
  }
}

Number element_at(ScalarType type, const std::byte* first) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, first, size_of(type));
  return decode(type, bits);
}

// The type is a floating-point one. Outputs can have millions of elements, so the commonest type has a short
// way.
double real_at(ScalarType type, const std::byte* first) {
  if (type != ScalarType::kF32) return std::get<double>(element_at(type, first));
  float value = 0;
  std::memcpy(&value, first, sizeof value);
  return value;
}

std::string shown(const Number& element) {
  const auto* real = std::get_if<double>(&element);
  return real != nullptr ? fmt::format("{:.9g}", *real) : format_number(element);
}

}  // namespace

ExpectedOutput::ExpectedOutput(const UsedBuffer& buffer, std::span<const std::byte> contents,
                               std::optional<double> tolerance)
    : buffer_(buffer),
      contents_(contents),
      type_(buffer.type.value_or(ScalarType::kU8)),
      tolerance_(tolerance.value_or(default_tolerance(type_))) {}

Status ExpectedOutput::compare(std::uint64_t offset, std::span<const std::byte> piece) {
  const std::uint64_t width = size_of(type_);
  const bool is_real = !is_integer(type_) && type_ != ScalarType::kBool;
  for (const BufferView& output : buffer_.outputs) {
    const std::uint64_t begin = std::max(offset, output.offset / width * width);
    const std::uint64_t end = std::min(offset + piece.size(), output.offset + output.size);
    if (begin >= end || std::memcmp(&piece[begin - offset], &contents_[begin], end - begin) == 0) continue;
    for (std::uint64_t at = begin; at + width <= end; at += width) {
      if (is_real && is_close(real_at(type_, &contents_[at]), real_at(type_, &piece[at - offset]))) continue;
      const Number expected = element_at(type_, &contents_[at]);
      const Number found = element_at(type_, &piece[at - offset]);
      if (expected == found) continue;
      const std::string rule = is_real        ? fmt::format("; the tolerance is {}", tolerance_)
                               : buffer_.type ? ""
                                              : "; label the buffer with its type if it holds floats";
      return error(
          Code::kDataLoss, "its outputs differ: {} {} of {} is {}, and the first candidate gave {}{}",
          buffer_.type ? "element" : "byte", at / width, buffer_.name, shown(found), shown(expected), rule);
    }
  }
  return {};
}

bool ExpectedOutput::is_close(double expected, double found) {
  if (!std::isfinite(expected) || !std::isfinite(found)) return std::isnan(expected) && std::isnan(found);
  return std::abs(found - expected) <= tolerance_ * (unit() + std::abs(expected));
}

// The unit is 1, or the largest magnitude among outputs that are all below 1. Otherwise any candidate would
// pass for outputs that are all tiny. Outputs that are all zero give no scale, and keep 1.
double ExpectedOutput::unit() {
  if (unit_) return *unit_;
  const std::uint64_t width = size_of(type_);
  double largest = 0;
  for (const BufferView& output : buffer_.outputs) {
    const std::uint64_t end = output.offset + output.size;
    for (std::uint64_t at = output.offset / width * width; at + width <= end && largest < 1; at += width) {
      const double value = real_at(type_, &contents_[at]);
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
  }
  return unit_.emplace(largest == 0 ? 1 : std::min(largest, 1.0));
}

}  // namespace gantry::tuning
