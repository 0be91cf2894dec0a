#include "client/src/tuning/testbed.h"

#include <algorithm>
#include <cstring>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/connecting.h"
#include "client/src/internals.h"
#include "common/bytes.h"
#include "common/renumbering.h"
#include "common/text.h"

namespace gantry::tuning {
namespace {

constexpr std::uint64_t kStagingBytes = 2 << 20;
// Changes to a buffer are found in blocks of this size.
constexpr std::uint64_t kBlockBytes = 256;

ConnectOptions options_for_testbed(const Client& user, const TuneOptions& tuning) {
  ConnectOptions options = detail::Access::state(user)->options();
  options.gpu = user.device().index;
  options.own_domain = true;
  options.on_miss = OnMiss::kWait;
  options.check = options.high_priority = options.reconnect = false;
  options.batch_time_limit = tuning.time_limit;
  // Waking from a sleep takes a varying time, which would count as the batch's. On the host device, though,
  // a client that spins takes a CPU from the kernels.
  if (user.device().kind != "host") options.spin = std::chrono::milliseconds(50);
  return options;
}

BufferView part_of(BufferView whole, std::uint64_t offset, std::uint64_t size) {
  return {whole.handle, whole.offset + offset, size};
}

}  // namespace

Status Testbed::open(Client& user) {
  GANTRY_TRY(detail::Access::state(user)->check_examines("help with tuning"));
  GANTRY_TRY(within("tuning needs a domain of its own",
                    move_into(client_, detail::connect_settled(options_for_testbed(user, options_)))));
  for (const v1::KernelDefinition& definition : workload_.kernels)
    GANTRY_TRY(move_into(kernels_.emplace_back(), detail::define_kernel(*client_, {definition})));
  GANTRY_TRY(move_into(staging_, client_->host_buffer<std::byte>(kStagingBytes)));
  for (const UsedBuffer& buffer : workload_.buffers)
    GANTRY_TRY(within("copying " + buffer.name, copy_buffer(user, buffer, copies_.emplace_back())));
  mark_all_dirty();
  GANTRY_TRY(restore_originals());
  for (std::size_t i = 0; i < copies_.size(); ++i)
    GANTRY_TRY(store_addresses(workload_.buffers[i], copies_[i]));

  const auto to_kernel = [this](std::uint64_t& number) {
    number = detail::Access::state(kernels_[number - 1])->handle;
    return Status();
  };
  const auto to_buffer = [this](std::uint64_t& number) {
    number = BufferView(copies_[number - 1].owner).handle;
    return Status();
  };
  for (const Result<std::string>& candidate : workload_.candidates) {
    std::string& items = items_.emplace_back();
    if (candidate.ok())
      GANTRY_TRY(wire::append_renumbered(bytes_of(*candidate), {to_kernel, to_buffer}, items));
  }
  return {};
}

Status Testbed::copy_buffer(Client& user, const UsedBuffer& buffer, Copy& copy) {
  if (buffer.published) {
    GANTRY_TRY(move_into(copy.owner, client_->open(buffer.published->name())));
    if (BufferView(copy.owner).size == buffer.size) return {};
    return error(Code::kFailedPrecondition, "'{}' now has other shapes; open it again",
                 printable(buffer.published->name()));
  }
  GANTRY_TRY(buffer.host ? move_into(copy.owner, client_->host_buffer<std::byte>(buffer.size))
                         : move_into(copy.owner, client_->buffer<std::byte>(buffer.size)));
  copy.original.resize(buffer.size);
  return user.read({buffer.original, 0, buffer.size}, copy.original);
}

// The user's addresses mean nothing in this domain, so those of the copies take their place in the original.
Status Testbed::store_addresses(const UsedBuffer& buffer, Copy& copy) {
  if (buffer.addresses.empty()) return {};
  constexpr std::size_t kAddressesInBatch = 256;
  Batch batch;
  for (const auto& [offset, target] : buffer.addresses) {
    batch.fill_addresses(part_of(copy.owner, offset, sizeof offset),
                         {part_of(copies_[target.buffer - 1].owner, target.offset, 0)});
    if (batch.size() < kAddressesInBatch && offset != buffer.addresses.rbegin()->first) continue;
    GANTRY_TRY(client_->submit(batch).wait());
    batch.clear();
  }
  return client_->read(copy.owner, copy.original);
}

Status Testbed::upload(std::span<const std::byte> bytes, BufferView to) {
  for (std::uint64_t at = 0; at < bytes.size(); at += kStagingBytes) {
    const auto piece = bytes.subspan(at, std::min(kStagingBytes, bytes.size() - at));
    copy_span(piece, staging_.span().data());
    Batch batch;
    batch.copy(staging_.view(0, piece.size()), part_of(to, at, piece.size()));
    GANTRY_TRY(client_->submit(batch).wait());
  }
  return {};
}

Status Testbed::download(BufferView from, const OnPiece& on_piece) {
  for (std::uint64_t at = 0; at < from.size; at += kStagingBytes) {
    const std::uint64_t size = std::min(kStagingBytes, from.size - at);
    Batch batch;
    batch.copy(part_of(from, at, size), staging_);
    GANTRY_TRY(client_->submit(batch).wait());
    on_piece(at, staging_.span().first(size));
  }
  return {};
}

Status Testbed::restore_originals() {
  for (Copy& copy : copies_) {
    const auto [begin, end] = std::exchange(copy.dirty, {});
    if (begin >= end) continue;
    GANTRY_TRY(upload(std::span(copy.original).subspan(begin, end - begin),
                      part_of(copy.owner, begin, end - begin)));
  }
  return {};
}

void Testbed::mark_all_dirty() {
  for (Copy& copy : copies_) copy.dirty = {0, copy.original.size()};
}

Ticket Testbed::submit(std::string_view items, std::uint32_t flags) {
  const auto& state = detail::Access::state(*client_);
  return detail::Access::ticket(state, state->submit(bytes_of(items), flags, TimePoint::max()));
}

Result<Testbed::Trial> Testbed::attempt(std::size_t candidate, std::uint32_t flags) {
  const TimePoint start = Clock::now();
  Status status = submit(items_[candidate], flags).wait();
  const Duration time = Clock::now() - start;
  if (status.code() == Code::kUnavailable) return status;
  return Trial{std::move(status), time};
}

// The daemon asks for a launch's variant as it reads the launch, and a client's next batch waits until its
// last has all its variants. A batch that ends with a launch of no kernel is refused at once, though, and its
// variants go on compiling. So each candidate compiles beside the others, and fails alone.
void Testbed::start_compiling(std::size_t candidate) {
  const wire::LaunchItem refused{};
  submit(items_[candidate] + std::string(text_of(std::as_bytes(std::span(&refused, 1)))), wire::kSpecialize);
}

Result<Testbed::Trial> Testbed::prepare(std::size_t candidate) { return attempt(candidate, wire::kPrepare); }

Result<Testbed::Trial> Testbed::check(std::size_t candidate) {
  GANTRY_TRY(restore_originals());
  auto trial = attempt(candidate, 0);
  if (!trial.ok() || !trial->status.ok()) {
    mark_all_dirty();
    return trial;
  }
  // Every buffer is read, since a candidate that writes out of bounds can change any of them.
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    Copy& copy = copies_[i];
    const auto examine = [&](std::uint64_t offset, std::span<const std::byte> piece) {
      for (std::uint64_t at = 0; at < piece.size(); at += kBlockBytes) {
        const std::uint64_t size = std::min(kBlockBytes, piece.size() - at);
        if (std::memcmp(&piece[at], &copy.original[offset + at], size) != 0)
          copy.dirty.include({offset + at, offset + at + size});
      }
      if (has_expected_ && trial->status.ok()) trial->status = copy.expected->compare(offset, piece);
    };
    GANTRY_TRY(download(part_of(copy.owner, 0, copy.original.size()), examine));
    if (!has_expected_) GANTRY_TRY(keep_as_expected(workload_.buffers[i], copy));
  }
  has_expected_ = true;
  if (!trial->status.ok()) return trial;
  for (Copy& copy : copies_) copy.written.include(copy.dirty);
  return trial;
}

Status Testbed::keep_as_expected(const UsedBuffer& buffer, Copy& copy) {
  if (copy.dirty.empty() || buffer.outputs.empty()) {
    copy.expected.emplace(buffer, copy.original, options_.tolerance);
    return {};
  }
  copy.first_result.resize(buffer.size);
  GANTRY_TRY(download(copy.owner, [&](std::uint64_t offset, std::span<const std::byte> piece) {
    copy_span(piece, &copy.first_result[offset]);
  }));
  copy.expected.emplace(buffer, copy.first_result, options_.tolerance);
  outputs_changed_ |= std::ranges::any_of(buffer.outputs, [&](const BufferView& output) {
    return std::memcmp(copy.first_result.data() + output.offset, copy.original.data() + output.offset,
                       output.size) != 0;
  });
  return {};
}

// Only what candidates write is restored between runs, so the caches stay as a run of the batch leaves them.
Status Testbed::start_timing() {
  for (Copy& copy : copies_) {
    if (copy.written.empty()) continue;
    const std::uint64_t size = copy.written.end - copy.written.begin;
    GANTRY_TRY(move_into(copy.spare, client_->buffer<std::byte>(size)));
    GANTRY_TRY(upload(std::span(copy.original).subspan(copy.written.begin, size), copy.spare));
    restoring_.copy(copy.spare, part_of(copy.owner, copy.written.begin, size));
  }
  return {};
}

Result<Testbed::Trial> Testbed::run(std::size_t candidate) {
  GANTRY_TRY(restore_originals());
  GANTRY_TRY(client_->submit(restoring_).wait());
  auto trial = attempt(candidate, 0);
  if (trial.ok() && !trial->status.ok()) mark_all_dirty();
  return trial;
}

Result<bool> Testbed::was_disturbed() { return detail::was_disturbed(*client_); }

}  // namespace gantry::tuning
