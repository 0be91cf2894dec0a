#include "server/device/host/op_list.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/errors.h"

namespace gantry::device::host {

void OpList::add(const Op& op) {
  Entry& entry = entries_.emplace_back(
      Entry{op, {}, words_.size(), op.params.size(), offsets_.size(), op.param_offsets.size()});
  entry.op.params = {};
  entry.op.param_offsets = {};
  words_.insert(words_.end(), op.params.begin(), op.params.end());
  offsets_.insert(offsets_.end(), op.param_offsets.begin(), op.param_offsets.end());
}

void OpList::add(const OpList& other) {
  for (std::size_t i = 0; i < other.size(); ++i) add(other.op(i));
}

void OpList::add(Signal signal) { entries_.push_back({.signal = signal}); }

Status OpList::patch(std::size_t index, const Op& op) {
  if (index >= size() || entries_[index].op.module != op.module ||
      entries_[index].words != op.params.size()) {
    return error(Code::kInternal, "operation {} of the graph is not a launch of this kernel", index);
  }
  if (op.is_transfer()) entries_[index].op = op;
  entries_[index].op.geometry = op.geometry;
  copy_span(op.params, words_.data() + entries_[index].first_word);
  return {};
}

void OpList::clear() {
  entries_.clear();
  words_.clear();
  offsets_.clear();
}

Op OpList::op(std::size_t index) const {
  const Entry& entry = entries_[index];
  Op op = entry.op;
  op.params = std::span(words_).subspan(entry.first_word, entry.words);
  op.param_offsets = std::span(offsets_).subspan(entry.first_offset, entry.offsets);
  return op;
}

}  // namespace gantry::device::host
