#include "server/worker/examine/examiner.h"

#include "server/worker/examine/console.h"

namespace gantry::worker {

Examiner::Examiner(device::Device& device, const Options& options)
    : guard_(options.check ? std::make_shared<BufferGuard>(device, options.allow_nan) : nullptr),
      step_until_(options.step_until) {}

void Examiner::note(const protocol::Buffer& buffer) {
  if (!buffer.has_margins()) return;
  const Handle handle(buffer.handle());
  buffers_[handle] = {
      handle,         buffer.address(), buffer.size(), buffer.name(), parse_scalar_type(buffer.type()),
      buffer.mapped()};
}

std::shared_ptr<Examination> Examiner::begin(const Executable& executable, Scope& scope, std::uint64_t number,
                                             Examination::Options options) const {
  options.guard = guard_;
  // Any other buffer may be unmapped while the batch runs.
  for (const auto& [handle, buffer] : buffers_) {
    if (scope.buffers_for(number).find(handle.value()) != nullptr) options.buffers.push_back(buffer);
  }
  if (checks()) console::start_keeping();
  return std::make_shared<Examination>(executable.plan, describe_items(executable.batch, scope, number),
                                       std::move(options));
}

}  // namespace gantry::worker
