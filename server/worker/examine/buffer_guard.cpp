#include "server/worker/examine/buffer_guard.h"

#include <fmt/format.h>

#include <algorithm>

namespace gantry::worker {
namespace {

using device::Region;

constexpr std::uint64_t kMarginWords = kMarginBytes / sizeof(std::uint64_t);
// An error describes this many faults of one item.
constexpr std::size_t kMostFaults = 4;

std::optional<Region> floats_of(const GuardedBuffer& buffer) {
  static const std::map<ScalarType, Region::Kind> kinds{{ScalarType::kF16, Region::Kind::kF16},
                                                        {ScalarType::kBf16, Region::Kind::kBf16},
                                                        {ScalarType::kF32, Region::Kind::kF32},
                                                        {ScalarType::kF64, Region::Kind::kF64}};
  const auto found = buffer.type ? kinds.find(*buffer.type) : kinds.end();
  if (found == kinds.end()) return std::nullopt;
  return Region{buffer.address, buffer.size / size_of(found->first), found->second};
}

std::uint64_t digest_of_pattern(std::span<const std::byte> pattern) {
  const Region words{reinterpret_cast<std::uintptr_t>(pattern.data()), kMarginWords};
  std::uint64_t sum = 0;
  for (std::uint64_t i = 0; i < words.count; ++i) sum += digest_term(words, i);
  return sum;
}

// Gives the element in which the byte at that offset lies. It is negative before the buffer.
std::int64_t element_at(std::int64_t offset, std::int64_t width) {
  return (offset - (offset < 0 ? width - 1 : 0)) / width;
}

}  // namespace

std::string BufferGuard::Guarded::called(const ItemFacts& item) const {
  if (!buffer.name.empty()) return fmt::format("buffer '{}'", buffer.name);
  const ItemFacts::Use* use = item.use_of(buffer.handle);
  if (use != nullptr && !use->as.empty()) return fmt::format("the buffer that it takes as '{}'", use->as);
  return fmt::format("buffer {:#x}", buffer.handle.value());
}

device::Address BufferGuard::Guarded::margin(Side side) const {
  return side == kBefore ? buffer.address - kMarginBytes : buffer.address + buffer.size;
}

// A write shows only if it changes a byte. So each byte lies from 0x81 to 0xbd: that is no common byte of an
// integer, and as the top of a float it gives a small negative number, which sums, products and ReLU change.
// The bytes also differ from place to place and from buffer to buffer, since a kernel that copies too much
// copies one margin to another.
std::vector<std::byte> BufferGuard::Guarded::pattern(Side side) const {
  constexpr std::uint64_t kValues = 61;
  const std::uint64_t slot = buffer.handle.slot();
  const std::uint64_t step = 1 + slot / kValues % (kValues - 1);
  std::vector<std::byte> bytes(kMarginBytes);
  for (std::uint64_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<std::byte>(0x81 + (slot + (side * kMarginBytes + i) * step) % kValues);
  return bytes;
}

Status BufferGuard::start(const std::vector<GuardedBuffer>& buffers, std::span<const ItemFacts> items) {
  std::map<Handle, Guarded> before = std::exchange(buffers_, {});
  for (const GuardedBuffer& buffer : buffers) {
    auto known = before.extract(buffer.handle);
    Guarded guarded = known ? std::move(known.mapped()) : Guarded{buffer};
    for (const Side side : {kBefore, kAfter}) {
      if (known) continue;
      const std::vector<std::byte> pattern = guarded.pattern(side);
      GANTRY_TRY(device_.write(guarded.margin(side), pattern));
      guarded.margin_digests[side] = digest_of_pattern(pattern);
    }
    if (guarded.buffer.type != buffer.type) guarded = {buffer, guarded.margin_digests};
    guarded.buffer = buffer;
    // The program may be writing to a host buffer or a mapped one that this batch does not use.
    const bool is_the_programs = (buffer.mapped || device_.info().host_memory.holds(buffer.address)) &&
                                 std::ranges::none_of(items, [&](const ItemFacts& item) {
                                   return item.use_of(buffer.handle) != nullptr;
                                 });
    guarded.floats = allow_nan_ || is_the_programs ? std::nullopt : floats_of(buffer);
    buffers_.emplace(buffer.handle, std::move(guarded));
  }
  // Whatever has changed since the last batch is no item's doing.
  return check({}).status();
}

Result<std::vector<BufferGuard::Digests>> BufferGuard::sum_all() {
  std::vector<Region> regions;
  for (const auto& [handle, guarded] : buffers_) {
    regions.insert(regions.end(),
                   {Region{guarded.margin(kBefore), kMarginWords},
                    Region{guarded.margin(kAfter), kMarginWords}, guarded.floats.value_or(Region())});
  }
  const auto sums = device_.digest(regions);
  GANTRY_TRY(sums);
  std::vector<Digests> digests;
  for (auto sum = sums->begin(); sum != sums->end(); sum += 3) digests.push_back({{sum[0], sum[1]}, sum[2]});
  return digests;
}

Result<std::string> BufferGuard::check(const ItemFacts& item) {
  const auto digests = sum_all();
  GANTRY_TRY(digests);
  std::vector<std::string> faults;
  std::vector<std::string> new_nans;
  std::string held_nans;
  auto now = digests->begin();
  for (auto& [handle, guarded] : buffers_) {
    const auto [margins, nans] = *now++;
    for (const Side side : {kBefore, kAfter}) {
      if (margins[side] != guarded.margin_digests[side])
        GANTRY_TRY(move_into(faults.emplace_back(), mend_margin(guarded, side, item)));
    }
    if (!guarded.floats) continue;
    if (!guarded.nans.empty() && item.use_of(handle) != nullptr) held_nans = guarded.called(item);
    if (nans != guarded.nan_digest)
      GANTRY_TRY(move_into(new_nans.emplace_back(), follow_nans(guarded, nans, item)));
  }
  std::erase(new_nans, "");
  // A copy or a fill stores only NaNs that the client has given, or that an item has been blamed for.
  if (!item.computes) new_nans.clear();
  faults.insert(faults.end(), new_nans.begin(), new_nans.end());
  std::erase(faults, "");

  const std::size_t shown = std::min(faults.size(), kMostFaults);
  std::string text = fmt::to_string(fmt::join(std::span(faults).first(shown), "; it also "));
  if (shown < faults.size()) text += fmt::format("; it has {} more such faults", faults.size() - shown);
  if (new_nans.empty()) return text;
  if (!held_nans.empty()) text += fmt::format("; {} held a NaN before this item", held_nans);
  return text + "; set allow_nan if NaNs are expected";
}

Result<std::string> BufferGuard::mend_margin(const Guarded& guarded, Side side, const ItemFacts& item) {
  const std::vector<std::byte> pattern = guarded.pattern(side);
  std::vector<std::byte> found(kMarginBytes);
  GANTRY_TRY(device_.read(guarded.margin(side), found));
  GANTRY_TRY(device_.write(guarded.margin(side), pattern));
  if (found == pattern) return std::string();

  const GuardedBuffer& buffer = guarded.buffer;
  const auto start = static_cast<std::int64_t>(guarded.margin(side) - buffer.address);
  const std::int64_t first = start + (std::ranges::mismatch(found, pattern).in1 - found.begin());
  const std::int64_t last =
      start + (found.rend() - std::mismatch(found.rbegin(), found.rend(), pattern.rbegin()).first) - 1;
  std::string text = fmt::format("wrote {} {}, which has {} bytes: at offset {}",
                                 side == kBefore ? "before the start of" : "past the end of",
                                 guarded.called(item), buffer.size, first);
  if (last > first) text += fmt::format(", up to offset {}", last);
  if (!buffer.type) return text;
  const std::int64_t width = size_of(*buffer.type);
  return text + fmt::format(" (from element {} of {} {})", element_at(first, width), buffer.size / width,
                            to_string(*buffer.type));
}

Result<std::string> BufferGuard::follow_nans(Guarded& guarded, std::uint64_t digest, const ItemFacts& item) {
  const std::vector<bool> before = std::exchange(guarded.nans, {});
  guarded.nan_digest = 0;
  if (digest == 0) return std::string();

  constexpr std::uint64_t kPieceElements = 1 << 20;
  const Region floats = *guarded.floats;
  const std::uint64_t width = size_of(*guarded.buffer.type);
  std::vector<bool> nans(floats.count);
  std::vector<std::byte> piece;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  for (std::uint64_t i = 0; i < floats.count; ++i) {
    if (i % kPieceElements == 0) {
      piece.resize(std::min(kPieceElements, floats.count - i) * width);
      GANTRY_TRY(device_.read(floats.address + i * width, piece));
    }
    nans[i] = is_nan(floats.kind, piece.data(), i % kPieceElements);
    if (nans[i] && (before.empty() || !before[i]) && count++ == 0) first = i;
  }
  guarded.nans = std::move(nans);
  guarded.nan_digest = digest;
  if (count == 0) return std::string();
  return fmt::format("made {} in {}, {} element {} of {} {} (offset {})",
                     count == 1 ? "a NaN" : fmt::format("{} NaNs", count), guarded.called(item),
                     count == 1 ? "at" : "the first at", first, floats.count, to_string(*guarded.buffer.type),
                     first * width);
}

}  // namespace gantry::worker
