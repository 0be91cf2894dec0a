#include "client/src/host_mirror.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include "common/bytes.h"
#include "common/text.h"

namespace gantry::detail {
namespace {
// Unchanged bytes are skipped in blocks of this size.
constexpr std::uint64_t kBlock = 256;
}  // namespace

void HostMirror::add(std::uint64_t handle, std::span<std::byte> memory) {
  buffers_[handle] = {memory, std::vector<std::byte>(memory.size())};
  filter_ |= std::uint64_t{1} << handle % 64;
}

std::uint64_t HostMirror::scan(std::span<const std::byte> items, std::uint64_t done) {
  uses_.clear();
  if (buffers_.empty()) return 0;
  for_each_use(
      items, [](std::uint64_t /*kernel*/) {},
      [this](wire::Place place, std::uint64_t size, Touch touch) {
        if ((filter_ >> place.buffer % 64 & 1) != 0) note(place, size, touch);
      });
  merge_uses();
  std::uint64_t must_be_done = 0;
  for (const Use& use : uses_) {
    Buffer& buffer = *use.buffer;
    if (buffer.awaited_batch <= done) {
      buffer.awaited = {UINT64_MAX, 0};
      buffer.awaited_touch = Touch::kWriteAll;
    } else if (const Span span = changed(use);
               std::max(span.begin, buffer.awaited.begin) < std::min(span.end, buffer.awaited.end)) {
      must_be_done = std::max(must_be_done, buffer.awaited_batch);
    }
  }
  return must_be_done;
}

void HostMirror::note(wire::Place place, std::uint64_t size, Touch touch) {
  const std::uint64_t handle = place.buffer;
  const std::uint64_t offset = place.offset;
  const auto found = buffers_.find(handle);
  if (found == buffers_.end() || offset >= found->second.memory.size()) return;
  const Span span{offset, offset + std::min(size, found->second.memory.size() - offset)};
  const Use use{handle, &found->second, span, touch};
  // Launches in a row often take the same buffer.
  if (uses_.empty() || !uses_.back().covers(use)) uses_.push_back(use);
}

void HostMirror::merge_uses() {
  // In this order, a use comes after all that cover it.
  std::ranges::sort(uses_, [](const Use& a, const Use& b) {
    return std::tie(a.handle, a.span.begin, b.span.end, b.touch) <
           std::tie(b.handle, b.span.begin, a.span.end, a.touch);
  });
  // For each kind of touch, the last use that is kept. Of that kind, it reaches furthest into its buffer.
  std::array<Use*, static_cast<std::size_t>(Touch::kWriteSome) + 1> last{};
  std::size_t kept = 0;
  for (const Use& use : uses_) {
    if (std::ranges::any_of(last, [&](const Use* other) { return other != nullptr && other->covers(use); }))
      continue;
    Use*& same = last[static_cast<std::size_t>(use.touch)];
    if (same != nullptr && same->handle == use.handle && use.span.begin <= same->span.end) {
      same->span.end = use.span.end;
    } else {
      same = &(uses_[kept++] = use);
    }
  }
  uses_.resize(kept);
}

HostMirror::Span HostMirror::changed(const Use& use) {
  const std::byte* now = use.buffer->memory.data();
  const std::byte* before = use.buffer->shadow.data();
  const auto same_block = [&](std::uint64_t at) { return std::memcmp(now + at, before + at, kBlock) == 0; };
  auto [begin, end] = use.span;
  while (end - begin >= kBlock && same_block(begin)) begin += kBlock;
  while (begin < end && now[begin] == before[begin]) ++begin;
  while (end - begin >= kBlock && same_block(end - kBlock)) end -= kBlock;
  while (begin < end && now[end - 1] == before[end - 1]) --end;
  return {begin, end};
}

void HostMirror::attach(v1::Submit& submit, std::uint64_t number) {
  for (const Use& use : uses_) {
    Buffer& buffer = *use.buffer;
    if (const auto [begin, end] = changed(use); begin < end) {
      v1::Chunk& input = *submit.add_inputs();
      input.set_buffer(use.handle);
      input.set_offset(begin);
      input.set_data(buffer.memory.data() + begin, end - begin);
    }
    if (use.touch == Touch::kRead) continue;
    v1::Range& output = *submit.add_outputs();
    output.set_buffer(use.handle);
    output.set_offset(use.span.begin);
    output.set_size(use.span.end - use.span.begin);
    buffer.awaited = {std::min(buffer.awaited.begin, use.span.begin),
                      std::max(buffer.awaited.end, use.span.end)};
    buffer.awaited_batch = number;
    buffer.awaited_touch = std::max(buffer.awaited_touch, use.touch);
  }
}

void HostMirror::note_sent(const v1::Submit& submit) {
  for (const v1::Chunk& input : submit.inputs())
    copy_span(bytes_of(input.data()), buffers_.at(input.buffer()).shadow.data() + input.offset());
}

void HostMirror::apply(const v1::Chunk& output) {
  const auto found = buffers_.find(output.buffer());
  if (found == buffers_.end()) return;
  Buffer& buffer = found->second;
  const auto bytes = bytes_of(output.data());
  if (output.offset() > buffer.memory.size() || bytes.size() > buffer.memory.size() - output.offset()) return;
  std::byte* shadow = buffer.shadow.data() + output.offset();
  std::byte* memory = buffer.memory.data() + output.offset();
  if (buffer.awaited_touch == Touch::kWriteAll) {
    copy_span(bytes, shadow);
    copy_span(bytes, memory);
    return;
  }
  for (std::uint64_t block = 0; block < bytes.size(); block += kBlock) {
    const std::uint64_t end = std::min(block + kBlock, bytes.size());
    if (std::memcmp(&bytes[block], shadow + block, end - block) == 0) continue;
    for (std::uint64_t at = block; at < end; ++at) {
      if (bytes[at] != shadow[at]) memory[at] = shadow[at] = bytes[at];
    }
  }
}

}  // namespace gantry::detail
