// Works out whose kernel has lost the device, as far as that can be known. The functions are pure.
#pragma once

#include "server/protocol/worker.pb.h"
#include "server/worker/code/kernel_cache.h"
#include "server/worker/examine/console.h"
#include "server/worker/examine/items.h"

namespace gantry::worker {

// What one stream was running at the fault: the oldest of its batches that had not ended.
struct RunningBatch {
  std::uint64_t client = 0;
  std::uint64_t number = 0;
  std::vector<ItemFacts> items{};
  // The device has said that the fault was this batch's; see Stream::faulted_launch().
  std::optional<device::FaultedLaunch> faulted_launch{};
  // The batch ran one item at a time, and had come to this one.
  std::optional<std::size_t> running_item{};
};

// Gives what Variant::assert_texts holds for that code.
std::optional<std::string> assert_texts_in(std::string_view code);

// Gives the batches that can have caused the fault, each with the kernels of it that can. `variants` are
// those that are loaded.
protocol::Diagnosis diagnose(std::span<const RunningBatch> batches,
                             const std::optional<console::Assertion>& assertion, const Variants& variants);

}  // namespace gantry::worker
