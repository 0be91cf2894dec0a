#include "server/supervisor/scope/kernels.h"

#include "common/kernel_source.h"

namespace gantry::supervisor {
namespace {

void describe_kernel(Handle handle, const Kernels::Kernel& kernel, protocol::Kernel& message) {
  message.set_handle(handle.value());
  *message.mutable_program() = kernel.definition->program;
  message.set_last_batch(kernel.last_batch);
}

}  // namespace

Result<SharedDefinition> Kernels::define_for(const Identity& caller, v1::KernelDefinition kernel) const {
  const Settings& settings = owner_.services.settings;
  auto definition = define(std::move(kernel), owner_.gpu.toolchain, settings.limits.source_bytes);
  if (definition.ok()) GANTRY_TRY(check_trust(**definition, caller, settings));
  return definition;
}

Status Kernels::check_count() const {
  const std::uint64_t most = owner_.services.settings.limits.kernels;
  return kernels_.size() < most ? Status() : over_limit("kernels for a client", most, "--max-kernels");
}

Status Kernels::add(v1::KernelDefinition kernel, Handle kept, const OnResult<Handle>& done) {
  GANTRY_TRY(check_count());
  return add_defined(define_for(owner_.identity, std::move(kernel)), kept, done);
}

Status Kernels::add_recorded(const v1::RecordedKernel& kernel, const OnResult<Handle>& done) {
  GANTRY_TRY(check_trust_for_recorded(owner_.identity, owner_.services.settings));
  GANTRY_TRY(check_count());
  SharedCode code = owner_.services.recorded_code.find(owner_.identity.name, kernel.code_digest());
  if (!code) return {Code::kNotFound, "the daemon does not have the kernel's code; upload it first"};
  if (code == uploaded_) uploaded_.reset();
  return add_defined(define_recorded(kernel.definition(), std::move(code), owner_.gpu.toolchain), {}, done);
}

Status Kernels::upload(const v1::CodeChunk& chunk) {
  GANTRY_TRY(check_trust_for_recorded(owner_.identity, owner_.services.settings));
  std::optional<CodeUpload> upload = std::exchange(upload_, std::nullopt);
  if (chunk.offset() == 0) {
    uploaded_.reset();
    auto started = CodeUpload::start(chunk.size());
    GANTRY_TRY(started);
    upload.emplace(std::move(started).value());
  }
  if (!upload) return invalid("no upload of code is in progress, so the chunk's offset must be 0");
  GANTRY_TRY(upload->add(chunk));
  if (!upload->is_whole()) {
    upload_ = std::move(upload);
    return {};
  }
  auto code = std::move(*upload).finish();
  GANTRY_TRY(code);
  uploaded_ = owner_.services.recorded_code.add(owner_.identity.name, std::move(code).value());
  return {};
}

Status Kernels::add_defined(const Result<SharedDefinition>& definition, Handle kept,
                            const OnResult<Handle>& done) {
  GANTRY_TRY(definition);
  const auto taken = handles_.take(kept);
  GANTRY_TRY(taken);
  // The kernel is recorded early, since the worker may want a variant of it before its answer is read. A new
  // worker may then be given it twice, which does no harm.
  const Kernel& added = kernels_[*taken] = {*definition};
  protocol::ToWorker request;
  describe_kernel(*taken, added, *request.mutable_add_kernel());
  owner_.calls.call(std::move(request), [this, handle = *taken, kept, done](const Answer& answer) {
    if (answer.status.ok()) return done(handle);
    kernels_.erase(handle);
    handles_.give_back(handle, kept);
    done(answer.status);
  });
  return {};
}

Result<SharedDefinition> Kernels::revise(Handle handle, const v1::ReloadKernel& reload,
                                         const std::string& file, const Identity& caller) {
  const auto kernel = find(handle);
  GANTRY_TRY(kernel);
  if ((*kernel)->definition->recorded) {
    return error(Code::kFailedPrecondition,
                 "kernel {} is recorded, so it changes only with its model; publish that again",
                 (*kernel)->definition->kernel.name());
  }
  v1::KernelDefinition changed = (*kernel)->definition->kernel;
  apply_reload(reload, changed);
  if (!file.empty()) changed.set_file(file);
  return define_for(caller, std::move(changed));
}

void Kernels::reload(const NewCode& changes, std::uint64_t after, const OnStatus& done) {
  GANTRY_CHECK(!changes.empty());
  protocol::ToWorker request;
  request.mutable_reload()->set_after(after);
  for (const auto& [handle, next] : changes) {
    kernels_.at(handle).reloading.push_back(next);
    protocol::Kernel& kernel = *request.mutable_reload()->add_kernels();
    kernel.set_handle(handle.value());
    *kernel.mutable_program() = next->program;
  }
  owner_.calls.call(std::move(request), [this, changes, done](const Answer& answer) {
    for (const auto& [handle, next] : changes) {
      const auto kernel = kernels_.find(handle);
      if (kernel == kernels_.end()) continue;
      std::erase(kernel->second.reloading, next);
      if (answer.status.ok()) kernel->second.definition = next;
    }
    done(within("reload of " + changes.begin()->second->kernel.name(), answer.status));
  });
}

Status Kernels::evict(Handle handle, const OnResult<std::uint64_t>& done) {
  const auto kernel = find(handle);
  GANTRY_TRY(kernel);
  protocol::ToWorker request;
  request.mutable_evict()->add_digests((*kernel)->definition->program.digest());
  owner_.calls.call(std::move(request), [done](const Answer& answer) {
    answer.status.ok() ? done(answer.message.evicted()) : done(answer.status);
  });
  return {};
}

Status Kernels::release(Handle handle, std::uint64_t after, const OnStatus& done) {
  const auto kernel = find(handle);
  GANTRY_TRY(kernel);
  (*kernel)->last_batch = handles_.retire(handle, after, [this, handle] { kernels_.erase(handle); }, done);
  return {};
}

Result<Kernels::Kernel*> Kernels::find(Handle handle) {
  const auto found = kernels_.find(handle);
  if (found == kernels_.end() || found->second.last_batch != kEveryBatch)
    return unknown_handle("kernel", handle);
  return &found->second;
}

SharedDefinition Kernels::find_definition(const std::string& digest) const {
  for (const auto& [handle, kernel] : kernels_) {
    if (kernel.definition->program.digest() == digest) return kernel.definition;
    for (const SharedDefinition& next : kernel.reloading) {
      if (next->program.digest() == digest) return next;
    }
  }
  return nullptr;
}

void Kernels::describe(protocol::AddClient& message) const {
  for (const auto& [handle, kernel] : kernels_) describe_kernel(handle, kernel, *message.add_kernels());
}

}  // namespace gantry::supervisor
