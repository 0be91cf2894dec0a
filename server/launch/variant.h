// A variant, and what it shares with anything else that a batch can wait for. One thread uses all of these:
// in a worker, the dispatch thread.
#pragma once

#include <memory>

#include "server/device/device.h"
#include "server/launch/program.h"

namespace gantry::launch {

// Counts the changes to a kernel cache that can make a pointer to one of its variants stale.
class CacheEpoch {
 public:
  constexpr CacheEpoch() = default;
  constexpr explicit CacheEpoch(std::uint64_t value) : value_(value) {}

  constexpr CacheEpoch next() const { return CacheEpoch(value_ + 1); }
  constexpr std::uint64_t value() const { return value_; }

  friend constexpr auto operator<=>(CacheEpoch, CacheEpoch) = default;

 private:
  std::uint64_t value_ = 0;
};

// Something that is made in the background, and that a batch cannot run without. A cache owns it.
struct Awaitable {
  enum class State : std::uint8_t { kWanted, kLoading, kReady, kFailed, kEvicted };

  bool pending() const { return state < State::kReady; }

  State state = State::kWanted;
  std::uint32_t pins = 0;  // Its cache does not evict it while there are any.
  Status failure;
};

// Keeps an Awaitable alive and in its cache, while a batch or a reload waits for it or for another.
template <typename T>
class Pin {
 public:
  explicit Pin(std::derived_from<T> auto& pinned) : pinned_(pinned.shared_from_this()) { ++pinned_->pins; }
  Pin(Pin&&) noexcept = default;
  Pin& operator=(Pin other) noexcept {
    std::swap(pinned_, other.pinned_);
    return *this;
  }
  ~Pin() {
    if (pinned_) --pinned_->pins;
  }

  T* get() const { return pinned_.get(); }
  T* operator->() const { return pinned_.get(); }

 private:
  std::shared_ptr<T> pinned_;
};

// A kernel compiled for one set of hints and constants. Eviction does not destroy it: an evicted variant, and
// its module, live until the last batch and graph that use it let go.
struct Variant : Awaitable, std::enable_shared_from_this<Variant> {
  Variant(std::shared_ptr<const Program> of, Specialization key)
      : program(std::move(of)),
        specialization(std::move(key)),
        bundle_variant(program->bundle_variant_for(specialization)) {}

  std::uint64_t last_used = 0;  // By the kernel cache's count of uses.
  std::uint64_t hits = 0;
  std::shared_ptr<const Program> program;
  Specialization specialization;
  const BundleVariant* bundle_variant;           // Null if the kernel is source.
  std::shared_ptr<const device::Module> module;  // Null until the variant is ready.
  // The kernel waits for the grid before it, and so is safe under PDL.
  bool waits = false;
  // The kernel reads %gridid, which a graph would repeat.
  bool reads_grid_id = false;
  // These two tell whose assert has failed: the kernel's symbol, and bytes that hold the text of each assert
  // that its code has. The second is absent if the code is in a form that does not show them.
  std::string symbol;
  std::optional<std::string> assert_texts;
  // The client that first asked for the variant; 0 if an earlier worker had it.
  std::uint64_t wanted_by = 0;
  Resolution origin = Resolution::kCompiled;
};

}  // namespace gantry::launch
