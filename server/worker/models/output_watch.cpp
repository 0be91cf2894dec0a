#include "server/worker/models/output_watch.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "server/device/op.h"

namespace gantry::worker {
namespace {

template <typename Unit>
bool holds_no_mark(std::span<std::byte> bytes) {
  Unit mark{};
  std::memset(&mark, std::to_integer<int>(OutputWatch::kMark), sizeof mark);
  return std::ranges::none_of(
      std::span(reinterpret_cast<Unit*>(bytes.data()), bytes.size() / sizeof(Unit)),
      [mark](Unit& unit) { return std::atomic_ref(unit).load(std::memory_order_acquire) == mark; });
}

bool has_arrived(std::span<std::byte> output) {
  const std::size_t in_words = device::bytes_in_words(output.size());
  return holds_no_mark<std::uint32_t>(output.first(in_words)) &&
         holds_no_mark<std::uint8_t>(output.subspan(in_words));
}

}  // namespace

void OutputWatch::add(std::span<std::byte> output) {
  std::ranges::fill(output, kMark);
  outputs_.push_back(output);
}

bool OutputWatch::all_have_arrived() const {
  return !outputs_.empty() && std::ranges::all_of(outputs_, has_arrived);
}

}  // namespace gantry::worker
