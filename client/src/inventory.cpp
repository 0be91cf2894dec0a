#include "client/src/inventory.h"

#include "client/src/batch_uses.h"
#include "common/kernel_source.h"

namespace gantry::detail {

void Inventory::note(v1::AttachRequest request, const v1::AttachResponse& response) {
  if (request.has_define_kernel()) {
    add(response.kernel().handle(), std::move(request));
  } else if (request.has_define_recorded_kernel()) {
    add(response.kernel().handle(), std::nullopt);
  } else if (request.has_open_published()) {
    *request.mutable_open_published()->mutable_tensors() = response.publication().tensors();
    add(response.publication().handle(), std::move(request), response.publication().size());
  } else if (request.has_create_buffer()) {
    add(response.buffer().handle(), std::nullopt, request.create_buffer().size());
  } else if (request.has_publish()) {
    remove(request.publish().buffer());
  } else if (request.has_publish_model()) {
    remove(request.publish_model().weights());
  } else if (const auto entry = entries_.find(request.reload_kernel().handle()); entry != entries_.end()) {
    std::optional<v1::AttachRequest>& restorer = entry->second.restorer;
    if (!restorer) return;
    apply_reload(request.reload_kernel(), *restorer->mutable_define_kernel());
  }
}

void Inventory::add(std::uint64_t handle, std::optional<v1::AttachRequest> restorer,
                    std::optional<std::uint64_t> size) {
  remove(handle);
  if (restorer) restorer->set_kept_handle(handle);
  entries_[handle] = {std::move(restorer), size};
}

bool Inventory::remove(std::uint64_t handle) {
  const auto entry = entries_.extract(handle);
  if (entry && entry.mapped().lost) --lost_;
  return entry && !entry.mapped().lost;
}

void Inventory::lose_all() {
  for (auto& [handle, entry] : entries_) entry.lost = true;
  lost_ = entries_.size();
}

bool Inventory::is_lost(std::uint64_t handle) const {
  const auto found = entries_.find(handle);
  return found != entries_.end() && found->second.lost;
}

std::vector<std::uint64_t> Inventory::lost_in(std::span<const std::byte> items) const {
  std::vector<std::uint64_t> handles;
  const auto check = [&](std::uint64_t handle) {
    if (is_lost(handle)) handles.push_back(handle);
  };
  for_each_use(items, check,
               [&](wire::Place place, std::uint64_t /*size*/, Touch /*touch*/) { check(place.buffer); });
  return handles;
}

std::vector<std::uint64_t> Inventory::restorable() const {
  std::vector<std::uint64_t> handles;
  for (const auto& [handle, entry] : entries_) {
    if (entry.restorer) handles.push_back(handle);
  }
  return handles;
}

const v1::KernelDefinition* Inventory::kernel(std::uint64_t handle) const {
  const auto found = entries_.find(handle);
  if (found == entries_.end() || found->second.size || !found->second.restorer) return nullptr;
  return &found->second.restorer->define_kernel();
}

std::optional<std::uint64_t> Inventory::size_of(std::uint64_t handle) const {
  const auto found = entries_.find(handle);
  return found == entries_.end() ? std::nullopt : found->second.size;
}

}  // namespace gantry::detail
