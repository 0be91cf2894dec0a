// The encoder of the format in batch_format.h. batch_reader.h has the decoder.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <span>
#include <vector>

#include "common/batch_format.h"
#include "common/bytes.h"
#include "common/errors.h"

namespace gantry::wire {

// Encodes one batch's items. Whoever builds the batch owns it, and one thread at a time uses it. It keeps its
// memory across clear(), so that once warm it allocates nothing.
class BatchWriter {
 public:
  // Adds a launch, and gives its position. The caller then sets each argument, and calls add_data() for each
  // bytesN argument in order.
  std::size_t add_launch(std::uint64_t kernel, std::uint16_t arg_count) {
    const std::size_t position = size_;
    new (grow(sizeof(LaunchItem) + arg_count * sizeof(Argument)))
        LaunchItem{.arg_count = arg_count, .kernel = kernel};
    return position;
  }

  void set_arg(std::size_t position, std::size_t index, std::uint64_t value, ArgKind kind,
               std::uint64_t buffer) {
    set_arg(args(position)[index], value, kind, buffer);
  }
  // Writes the argument as two whole words: setting the fields one by one stalls the CPU on reading back what
  // it has just stored.
  static void set_arg(Argument& argument, std::uint64_t value, ArgKind kind, std::uint64_t buffer) {
    static_assert(std::endian::native == std::endian::little);
    const std::uint64_t tag = static_cast<std::uint64_t>(kind) | buffer << (64 - kHandleBits);
    argument.value = value;
    std::memcpy(reinterpret_cast<std::byte*>(&argument) + sizeof value, &tag, sizeof tag);
  }

  // The launch at `position` must be the last item.
  void add_data(std::size_t position, std::span<const std::byte> data) {
    const std::size_t size = padded(data.size());
    std::byte* room = grow(size);
    std::fill(copy_span(data, room), room + size, std::byte{});
    launch(position).data_bytes += size;
  }

  // Makes argument `index` a relocation, for the 8 bytes at `at` in the launch's data, which must have been
  // added.
  void set_relocation(std::size_t position, std::size_t index, std::uint64_t at, Place target) {
    set_arg(position, index, at, ArgKind::kRelocation, target.buffer);
    auto* data = reinterpret_cast<std::byte*>(args(position) + launch(position).arg_count);
    std::memcpy(data + at, &target.offset, sizeof target.offset);
  }

  // What these two give is valid until something is added.
  LaunchItem& launch(std::size_t position) { return *reinterpret_cast<LaunchItem*>(&bytes_[position]); }
  Argument* args(std::size_t position) { return reinterpret_cast<Argument*>(&launch(position) + 1); }

  void add_copy(Place from, Place to, std::uint64_t size) {
    new (grow(sizeof(CopyItem))) CopyItem{.from = from, .to = to, .size = size};
  }

  Status add_fill(Place to, std::uint64_t size, std::span<const std::byte> pattern) {
    FillItem item{.width = static_cast<std::uint8_t>(pattern.size()), .to = to, .size = size};
    if (pattern.empty() || pattern.size() > sizeof item.pattern) {
      return invalid("a fill's pattern has 1, 2, 4 or 8 bytes, not {}", pattern.size());
    }
    std::memcpy(&item.pattern, pattern.data(), pattern.size());
    new (grow(sizeof item)) FillItem(item);
    return {};
  }

  void add_matmul(const MatmulItem& item) { new (grow(sizeof item)) MatmulItem(item); }

  // Adds an AddressesItem, and gives its places for the caller to set. They are valid until something is
  // added.
  std::span<Place> add_addresses(Place to, std::uint32_t count) {
    auto* item =
        new (grow(sizeof(AddressesItem) + count * sizeof(Place))) AddressesItem{.count = count, .to = to};
    return {reinterpret_cast<Place*>(item + 1), count};
  }

  // Adds items that are encoded already.
  void add_encoded(std::span<const std::byte> items) { copy_span(items, grow(items.size())); }

  // Whether add_launch() can do without allocating.
  bool has_room_for_launch(std::size_t arg_count) const {
    return size_ + sizeof(LaunchItem) + arg_count * sizeof(Argument) <= bytes_.size();
  }

  std::span<const std::byte> bytes() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0; }
  // Takes back the launch at this position, and all after it.
  void truncate(std::size_t position) { size_ = position; }

 private:
  std::byte* grow(std::size_t bytes) {
    size_ += bytes;
    if (size_ > bytes_.size()) [[unlikely]]
      bytes_.resize(2 * size_);
    return bytes_.data() + size_ - bytes;
  }

  std::vector<std::byte> bytes_;
  std::size_t size_ = 0;
};

// Gives RESOURCE_EXHAUSTED for a batch that is too large for a ring.
inline Status check_batch_size(std::size_t bytes) {
  if (bytes <= kMaxBatchBytes) return {};
  return error(Code::kResourceExhausted, "the batch takes {} bytes, over the limit of {}; split it", bytes,
               kMaxBatchBytes);
}

}  // namespace gantry::wire
