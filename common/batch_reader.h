// Splits an encoded batch into items. It checks the framing only, and is safe on any bytes that are 8-byte
// aligned and do not change while it reads.
#pragma once

#include <span>

#include "common/batch_format.h"

namespace gantry::wire {

// One of the pointers is set, unless the item is malformed.
struct Item {
  const LaunchItem* launch = nullptr;
  std::span<const Argument> args{};
  std::span<const std::byte> data{};
  const CopyItem* copy = nullptr;
  const FillItem* fill = nullptr;
  const MatmulItem* matmul = nullptr;
};

class BatchReader {
 public:
  explicit BatchReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  // A malformed item is the last.
  Item next() {
    const auto kind = static_cast<ItemKind>(rest_.front());
    if (kind == ItemKind::kCopy) return {.copy = take<CopyItem>(1)};
    if (kind == ItemKind::kFill) return {.fill = take<FillItem>(1)};
    if (kind == ItemKind::kMatmul) return {.matmul = take<MatmulItem>(1)};
    const auto* launch = kind == ItemKind::kLaunch ? take<LaunchItem>(1) : nullptr;
    if (launch == nullptr || launch->data_bytes % 8 != 0 ||
        launch->arg_count * sizeof(Argument) + launch->data_bytes > rest_.size()) {
      rest_ = {};
      return {};
    }
    const std::span args(take<Argument>(launch->arg_count), launch->arg_count);
    return {
        .launch = launch, .args = args, .data = {take<std::byte>(launch->data_bytes), launch->data_bytes}};
  }

 private:
  template <typename T>
  const T* take(std::size_t count) {
    const bool whole = count * sizeof(T) <= rest_.size();
    const auto* first = whole ? reinterpret_cast<const T*>(rest_.data()) : nullptr;
    rest_ = rest_.subspan(whole ? count * sizeof(T) : rest_.size());
    return first;
  }

  std::span<const std::byte> rest_;
};

}  // namespace gantry::wire
