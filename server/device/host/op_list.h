// Operations that own their parameters. Clearing keeps the memory, so a list in use allocates nothing once
// warm. Not thread-safe.
#pragma once

#include <atomic>
#include <vector>

#include "server/device/device.h"

namespace gantry::device::host {

class OpList final : public Graph {
 public:
  struct Signal {
    std::atomic<std::uint64_t>* word = nullptr;
    std::uint64_t value = 0;
  };

  void add(const Op& op);
  void add(const OpList& other);
  void add(Signal signal);
  Status patch(std::size_t index, const Op& op) override;
  void clear();

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  // An entry is a signal if this has a word.
  const Signal& signal(std::size_t index) const { return entries_[index].signal; }
  // Valid until the list changes.
  Op op(std::size_t index) const;

 private:
  struct Entry {
    Op op{};  // Its spans are empty.
    Signal signal{};
    std::size_t first_word = 0;
    std::size_t words = 0;
    std::size_t first_offset = 0;
    std::size_t offsets = 0;
  };

  std::vector<Entry> entries_;
  std::vector<std::uint64_t> words_;
  std::vector<std::uint32_t> offsets_;
};

}  // namespace gantry::device::host
