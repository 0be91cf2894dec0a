// A kernel as a client defined it, and what follows from that. Of a bundle or a compiled module, this code
// reads only framing and manifests. Any thread may call the functions.
#pragma once

#include <memory>

#include "common/signature.h"
#include "gantry/v1/admin.pb.h"
#include "server/cache/entry.h"
#include "server/protocol/worker.pb.h"
#include "server/supervisor/base/identity.h"
#include "server/supervisor/base/settings.h"
#include "server/supervisor/code/code_store.h"

namespace gantry::supervisor {

// What compiles for one device. It is part of every digest.
struct Toolchain {
  std::string target;
  std::string version;
  std::string nvcc_version{};  // Empty if nvcc is not installed.
};

// A checked kernel. Its program has the digest that keys its variants. It never changes, and all who need it
// share it.
struct Definition {
  v1::KernelDefinition kernel;  // Its name is never empty.
  Signature signature;
  protocol::Program program;
  Toolchain toolchain;
  SharedCode recorded{};  // Only a recorded kernel has this, in place of the code in `kernel`.
};

using SharedDefinition = std::shared_ptr<const Definition>;

// Checks the kernel and works out its digest, without compiling anything.
Result<SharedDefinition> define(v1::KernelDefinition kernel, const Toolchain& toolchain,
                                std::uint64_t max_source_bytes);

// Whether the compiler process chooses between NVRTC and nvcc for this kernel.
bool leaves_compiler_open(const Definition& definition);

// Does what define() does for a kernel in recorded code, which it does not read.
Result<SharedDefinition> define_recorded(const v1::KernelDefinition& given, SharedCode code,
                                         const Toolchain& toolchain);

// The driver runs a part of some cubins on the CPU, in the worker, which is not confined. So a cubin or a
// fatbin that the daemon's own compilers did not make is refused, unless the caller is an administrator or
// the settings allow it.
Status check_trust(const Definition& definition, const Identity& caller, const Settings& settings);
// The same rule for recorded code, which is always a cubin.
Status check_trust_for_recorded(const Identity& caller, const Settings& settings);

// Gives what a compiler is asked for one variant. `values` is as in protocol::VariantKey.
protocol::CompileRequest compile_request(const Definition& definition,
                                         const std::vector<std::uint64_t>& values);

// Gives a variant's id, hints and constants, as the public calls show them, and its compile time unless
// `compiled` is null.
v1::VariantInfo describe_variant(const Definition& definition, const std::vector<std::uint64_t>& values,
                                 const cache::Entry* compiled);

}  // namespace gantry::supervisor
