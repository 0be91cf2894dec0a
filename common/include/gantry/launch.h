// The vocabulary of a launch, which client and daemon share.
//
//   gantry::Ticket ticket = gpu.submit(batch, {.report = true});
//   if (ticket.wait().ok()) std::cout << to_string(ticket.report().launches[0].resolved);
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gantry {

// The extents of a grid, a block or a cluster.
struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  friend bool operator==(const Dim3&, const Dim3&) = default;
};

// How a launch runs, beyond its grid and block.
struct LaunchAttributes {
  // Lets the kernel start before the one before it in the batch has ended.
  bool pdl = false;
  // Guarantees that all blocks run at once, so that the grid can synchronize.
  bool cooperative = false;
  // The number of blocks in each cluster.
  Dim3 cluster{};

  friend bool operator==(const LaunchAttributes&, const LaunchAttributes&) = default;
};

// The override that turns specialization off for a parameter.
inline constexpr std::uint32_t kNoHint = 1;
// The hint that a report gives for a value that the variant takes to be 1, such as a contiguous stride.
inline constexpr std::uint32_t kEqualsOne = 0xffffffff;

// The most dimensions of a tensor.
inline constexpr std::size_t kMaxRank = 8;

// Where a launch found its variant.
enum class Resolution : std::uint8_t { kSite, kCache, kDisk, kCompiled, kFallback };

// Gives "site", "cache", "disk", "compiled" or "fallback".
std::string_view to_string(Resolution resolution);

// What happened to one launch of a batch.
struct LaunchReport {
  Resolution resolved = Resolution::kSite;
  // Whether the launch ran with PDL.
  bool pdl = false;
  // The hint of the variant that ran, for each declared parameter; 0 for one that has none. A tensor has
  // one for its address, each extent and each stride.
  std::vector<std::uint32_t> hints{};
};

// The version of a published buffer that a batch saw. Versions count from 1.
struct Generation {
  std::uint64_t buffer = 0;  // A published buffer's handle.
  std::uint64_t number = 0;
};

// The time of one item of a profiled batch, and how it used the device.
struct ItemProfile {
  std::uint32_t index = 0;  // Its place in the batch.
  std::string name{};       // The kernel's name, or "copy", "fill" or "matmul".
  // When it started, counted from the start of the first item, and how long it ran on the device.
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds time{};
  double share = 0;  // Of the time of all the items, from 0 to 1.
  // The rest are 0 unless the item is a launch. The host device has no registers and no occupancy.
  Dim3 grid{0, 0, 0};
  Dim3 block{0, 0, 0};
  std::uint32_t shared_bytes = 0;  // Static and dynamic together.
  std::uint32_t registers = 0;     // For each thread.
  // The share of a multiprocessor's warps that blocks like these can fill, from 0 to 1. A small grid fills
  // fewer.
  double occupancy = 0;
};

// Gives a table for people to read, with a line for each item.
std::string to_string(std::span<const ItemProfile> profile);

// What happened to a batch. `launches` has an entry for each launch, in order, and none for other items.
struct BatchReport {
  // Whether the batch ran as a graph.
  bool replayed = false;
  std::vector<LaunchReport> launches{};
  // The generation of every published buffer that the client has open, whether or not a report was asked for.
  std::vector<Generation> generations{};
  // Each item of a batch that was submitted with SubmitOptions::profile.
  std::vector<ItemProfile> profile{};
  // What a checked batch's kernels printed, and remarks such as that a grid is empty. A batch that fails has
  // these too.
  std::string printed{};
  std::vector<std::string> warnings{};
};

}  // namespace gantry
