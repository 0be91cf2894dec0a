// The kernels of one Scope.
#pragma once

#include "server/supervisor/scope/handles.h"

namespace gantry::supervisor {

// Records the definition behind each kernel handle, and keeps the worker in step with that record. A Scope
// owns it, and only the event loop's thread uses it. Scope explains the callbacks, and `after`.
class Kernels {
 public:
  struct Kernel {
    SharedDefinition definition;
    std::uint64_t last_batch = kEveryBatch;
    std::vector<SharedDefinition> reloading{};  // The new code of the reloads that are in progress.
  };
  using NewCode = std::map<Handle, SharedDefinition>;

  Kernels(const Owner& owner, Handles& handles) : owner_(owner), handles_(handles) {}

  // Checks the definition and gives it a handle. Nothing is compiled until a batch needs it.
  Status add(v1::KernelDefinition kernel, Handle kept, const OnResult<Handle>& done);
  // Does the same for a recorded kernel. It gives NOT_FOUND if the code must be uploaded first.
  Status add_recorded(const v1::RecordedKernel& kernel, const OnResult<Handle>& done);
  // Takes a part of some recorded code. An error ends the upload.
  Status upload(const v1::CodeChunk& chunk);
  // Gives the kernel's definition with the reload's code and headers, checked for `caller`, and changes
  // nothing. An empty `file` keeps the old one.
  Result<SharedDefinition> revise(Handle handle, const v1::ReloadKernel& reload, const std::string& file,
                                  const Identity& caller);
  // Switches one or more kernels to revised definitions, all together or not at all.
  void reload(const NewCode& changes, std::uint64_t after, const OnStatus& done);
  // Drops the kernel's variants from the worker's cache, and gives their number.
  Status evict(Handle handle, const OnResult<std::uint64_t>& done);
  Status release(Handle handle, std::uint64_t after, const OnStatus& done);

  // A released kernel is listed until its last batch is done.
  const std::map<Handle, Kernel>& all() const { return kernels_; }
  // Gives NOT_FOUND unless new batches may use the handle.
  Result<Kernel*> find(Handle handle);
  // Gives the definition with that digest, of a kernel or of a reload in progress, or null.
  SharedDefinition find_definition(const std::string& digest) const;
  void describe(protocol::AddClient& message) const;

 private:
  Result<SharedDefinition> define_for(const Identity& caller, v1::KernelDefinition kernel) const;
  Status check_count() const;
  Status add_defined(const Result<SharedDefinition>& definition, Handle kept, const OnResult<Handle>& done);

  const Owner& owner_;
  Handles& handles_;
  std::map<Handle, Kernel> kernels_;
  std::optional<CodeUpload> upload_;
  SharedCode uploaded_;  // The latest whole upload, until a kernel has it.
};

}  // namespace gantry::supervisor
