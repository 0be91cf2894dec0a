// A client's kernels or buffers, by handle. Only the dispatch thread uses it.
#pragma once

#include <optional>
#include <vector>

#include "common/handle.h"

namespace gantry::worker {

template <typename T>
class HandleTable {
 public:
  void add(Handle handle, T value, std::uint64_t last_batch = kEveryBatch) {
    if (handle.slot() >= entries_.size()) entries_.resize(handle.slot() + 1);
    entries_[handle.slot()] = {handle, last_batch, std::move(value)};
  }

  // Null unless that batch may use it.
  T* find(Handle handle, std::uint64_t batch) {
    Entry* entry = entry_of(handle);
    return entry != nullptr && batch <= entry->last_batch ? &*entry->value : nullptr;
  }

  void retire(Handle handle, std::uint64_t last_batch) {
    if (Entry* entry = entry_of(handle)) entry->last_batch = last_batch;
  }

  std::optional<T> remove(Handle handle) {
    Entry* entry = entry_of(handle);
    return entry != nullptr ? std::exchange(*entry, {}).value : std::nullopt;
  }

  template <typename Predicate>
  bool any_of(Predicate predicate) const {
    for (const Entry& entry : entries_) {
      if (entry.value && predicate(*entry.value)) return true;
    }
    return false;
  }

 private:
  struct Entry {
    Handle handle{};
    std::uint64_t last_batch = 0;
    std::optional<T> value{};
  };

  Entry* entry_of(Handle handle) {
    if (handle.slot() >= entries_.size()) return nullptr;
    Entry& entry = entries_[handle.slot()];
    return entry.handle == handle && entry.value ? &entry : nullptr;
  }

  std::vector<Entry> entries_;
};

}  // namespace gantry::worker
