#include "client/src/address_tables.h"

#include <vector>

#include "common/handle.h"

namespace gantry::detail {
namespace {
constexpr std::uint64_t kAddressBytes = 8;
}  // namespace

Status AddressTables::follow(std::span<const std::byte> items, const LifetimeOf& lifetime_of) {
  ++batch_;
  bool stored = false;
  Status status;
  wire::BatchReader reader(items);
  for (std::size_t index = 0; !reader.at_end() && status.ok(); ++index) {
    const auto note = [&](std::string_view item, const Status& found) {
      if (status.ok() && !found.ok()) status = within(fmt::format("item {} ({})", index, item), found);
    };
    reader.next(
        [&](const wire::Launch& launch) {
          for (const wire::Argument& arg : launch.args_and_relocations()) {
            if (arg.names_buffer() && tables_.contains(arg.buffer))
              note("launch", check(arg.buffer, lifetime_of));
          }
        },
        [&](const wire::Addresses& addresses) {
          stored = true;
          note("fill", store(addresses, lifetime_of));
        },
        [&](const wire::CopyItem& copy) { overwrite(copy.to, copy.size); },
        [&](const wire::FillItem& fill) { overwrite(fill.to, fill.size); },
        [](const wire::MatmulItem& /*product*/) {}, [](wire::Malformed /*item*/) {});
  }
  // A brief address was good only in this batch, and a check that failed has marked tables that are not good.
  if (stored || !status.ok()) recheck();
  return status;
}

void AddressTables::overwrite(wire::Place place, std::uint64_t size) {
  const auto table = tables_.find(place.buffer);
  if (table == tables_.end() || size == 0) return;
  auto& entries = table->second.entries;
  entries.erase(entries.lower_bound(place.offset - place.offset % kAddressBytes),
                entries.lower_bound(place.offset + std::min(size, UINT64_MAX - place.offset)));
  if (entries.empty()) tables_.erase(table);
}

void AddressTables::forget(std::uint64_t handle) {
  tables_.erase(handle);
  recheck();
}

std::map<std::uint64_t, wire::Place> AddressTables::stored_in(std::uint64_t handle) const {
  std::map<std::uint64_t, wire::Place> stored;
  if (const auto table = tables_.find(handle); table != tables_.end()) {
    for (const auto& [offset, entry] : table->second.entries)
      stored[offset] = {entry.target, entry.target_offset};
  }
  return stored;
}

Status AddressTables::store(const wire::Addresses& addresses, const LifetimeOf& lifetime_of) {
  const wire::Place to = addresses.item.to;
  // The daemon refuses these, so they leave the tables as they are.
  if (to.offset % kAddressBytes != 0 || lifetime_of(to.buffer).freed) return {};
  for (std::size_t i = 0; i < addresses.targets.size(); ++i) {
    if (const std::uint64_t target = addresses.targets[i].buffer; target != 0 && lifetime_of(target).freed)
      return within(fmt::format("address {}", i), unknown_handle("buffer", Handle(target)));
  }
  // A batch that is submitted again and again changes its entries in place, and so allocates nothing.
  for (std::size_t i = 0; i < addresses.targets.size(); ++i) {
    const std::uint64_t offset = to.offset + i * kAddressBytes;
    if (const std::uint64_t target = addresses.targets[i].buffer; target != 0) {
      tables_[to.buffer].entries[offset] = {target, batch_, addresses.targets[i].offset};
    } else {
      overwrite({to.buffer, offset}, kAddressBytes);
    }
  }
  recheck();
  return {};
}

Status AddressTables::check(std::uint64_t handle, const LifetimeOf& lifetime_of) {
  std::vector<std::uint64_t> unchecked;
  for (;; handle = unchecked.back(), unchecked.pop_back()) {
    Table& table = tables_.at(handle);
    if (std::exchange(table.checked_at, version_) != version_) {
      for (const auto& [offset, entry] : table.entries) {
        const Lifetime lifetime = lifetime_of(entry.target);
        if (lifetime.freed) {
          return error(
              Code::kNotFound,
              "buffer {:#x} holds at byte {} the address of buffer {:#x}, which was released; fill in "
              "other addresses, or overwrite them",
              handle, offset, entry.target);
        }
        if (!lifetime.brief_as.empty() && entry.batch != batch_) {
          return error(
              Code::kFailedPrecondition,
              "buffer {:#x} holds at byte {} the address of {}, which serves only the batch that stores "
              "it; fill the addresses in this batch too, before the launch",
              handle, offset, lifetime.brief_as);
        }
        if (tables_.contains(entry.target)) unchecked.push_back(entry.target);
      }
    }
    if (unchecked.empty()) return {};
  }
}

}  // namespace gantry::detail
