// Splits an encoded batch into items. It checks the framing only, and is safe on any bytes that are 8-byte
// aligned and do not change while it reads.
#pragma once

#include <optional>
#include <span>

#include "common/batch_format.h"

namespace gantry::wire {

// A launch, with the arguments, the relocations and the bytesN contents that follow it in its batch.
struct Launch {
  const LaunchItem& item;
  std::span<const Argument> args;  // Without the relocations.
  std::span<const std::byte> data;

  std::span<const Argument> args_and_relocations() const { return {args.data(), item.arg_count}; }
  std::span<const Argument> relocations() const { return args_and_relocations().subspan(args.size()); }
  // The bytes that the whole launch takes in its batch.
  std::span<const std::byte> bytes() const {
    return {reinterpret_cast<const std::byte*>(&item), data.data() + data.size()};
  }
};

// An AddressesItem, with the places that follow it in its batch.
struct Addresses {
  const AddressesItem& item;
  std::span<const Place> targets;

  // The bytes that the item writes.
  std::uint64_t size() const { return targets.size() * sizeof(std::uint64_t); }
};

// An item that is cut short, or of no known kind. It is the last that a reader gives.
struct Malformed {};

// A cursor over bytes that it does not own. One thread uses it.
class BatchReader {
 public:
  explicit BatchReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  // Calls the handler that takes the next item's type, and gives its result. There must be one each for
  // Launch, CopyItem, FillItem, MatmulItem, Addresses and Malformed, so a caller that forgets a kind does not
  // compile.
  template <typename... Handlers>
  auto next(const Handlers&... handlers) {
    struct Overloads : Handlers... {
      using Handlers::operator()...;
    };
    const Overloads handle{handlers...};
    switch (static_cast<ItemKind>(rest_.front())) {
      case ItemKind::kLaunch:
        if (const auto launch = next_launch()) return handle(*launch);
        break;
      case ItemKind::kCopy:
        if (const auto* copy = take<CopyItem>(1)) return handle(*copy);
        break;
      case ItemKind::kFill:
        if (const auto* fill = take<FillItem>(1)) return handle(*fill);
        break;
      case ItemKind::kMatmul:
        if (const auto* matmul = take<MatmulItem>(1)) return handle(*matmul);
        break;
      case ItemKind::kAddresses:
        if (const auto* item = take<AddressesItem>(1)) {
          if (const auto* targets = take<Place>(item->count))
            return handle(Addresses{*item, {targets, item->count}});
        }
        break;
    }
    rest_ = {};
    return handle(Malformed{});
  }

  // For a caller that expects a launch. It gives nothing if the next item is another kind, or malformed.
  std::optional<Launch> next_launch() {
    const auto* item = take<LaunchItem>(1);
    if (item == nullptr || item->kind != ItemKind::kLaunch || item->data_bytes % 8 != 0 ||
        item->arg_count * sizeof(Argument) + item->data_bytes > rest_.size()) {
      return std::nullopt;
    }
    std::span args(take<Argument>(item->arg_count), item->arg_count);
    while (!args.empty() && args.back().kind == ArgKind::kRelocation) args = args.first(args.size() - 1);
    return Launch{*item, args, {take<std::byte>(item->data_bytes), item->data_bytes}};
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
