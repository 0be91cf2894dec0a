// Finds writes outside a checked client's buffers, and new NaNs in them.
//
// Each margin holds a pattern, and the device sums the margins and the NaNs after every item. Only memory
// whose sum has changed is read.
#pragma once

#include <map>

#include "server/device/device.h"
#include "server/worker/examine/items.h"

namespace gantry::worker {

// A buffer that has margins.
struct GuardedBuffer {
  Handle handle;
  device::Address address = 0;
  std::uint64_t size = 0;
  std::string name{};  // It may be empty.
  std::optional<ScalarType> type{};
  bool mapped = false;  // The program has mapped it.
};

// An Examiner owns it, and only its client's examining thread uses it. Its methods wait for the device, and
// the client's stream must be idle when they are called. An error means that the device has failed.
class BufferGuard {
 public:
  BufferGuard(device::Device& device, bool allow_nan) : device_(device), allow_nan_(allow_nan) {}

  // Comes before a batch, and takes the buffers that it may use. It writes the margins of new ones, and
  // learns which NaNs are there already.
  Status start(const std::vector<GuardedBuffer>& buffers, std::span<const ItemFacts> items);
  // Comes after each item, and says what the item has done wrong, as in "wrote 4 bytes past ...". It gives an
  // empty text for nothing, and leaves every margin whole.
  Result<std::string> check(const ItemFacts& item);

 private:
  enum Side : std::uint8_t { kBefore, kAfter };

  struct Guarded {
    // Gives "buffer 'x'", or for one without a name what `item` calls it.
    std::string called(const ItemFacts& item) const;
    device::Address margin(Side side) const;
    std::vector<std::byte> pattern(Side side) const;

    GuardedBuffer buffer;
    std::array<std::uint64_t, 2> margin_digests{};
    // The buffer as floats, if NaNs are looked for in this batch.
    std::optional<device::Region> floats{};
    // Which elements were NaNs when that region's digest was `nan_digest`. It is empty for none.
    std::vector<bool> nans{};
    std::uint64_t nan_digest = 0;
  };

  // The digests of one buffer as it is now.
  struct Digests {
    std::array<std::uint64_t, 2> margins;
    std::uint64_t nans;
  };

  // Gives those of each of buffers_, in order.
  Result<std::vector<Digests>> sum_all();
  // These two describe what has changed, and bring the margin or `nans` up to date.
  Result<std::string> mend_margin(const Guarded& guarded, Side side, const ItemFacts& item);
  Result<std::string> follow_nans(Guarded& guarded, std::uint64_t digest, const ItemFacts& item);

  device::Device& device_;
  bool allow_nan_;
  std::map<Handle, Guarded> buffers_;
};

}  // namespace gantry::worker
