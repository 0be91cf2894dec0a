#include "bench/direct/recording.h"

#include <algorithm>

#include "common/errors.h"
#include "common/hint.h"
#include "common/signature.h"

namespace gantry::bench {
namespace {

constexpr std::string_view kCopyCode = R"(
__global__ void copy_bytes(char* to, const char* from, int size) {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int words = size / 16;
  const char last = thread < size % 16 ? from[16 * words + thread] : 0;
  for (int i = thread; i < words; i += gridDim.x * blockDim.x)
    reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
  if (thread < size % 16) to[16 * words + thread] = last;
})";

void describe(const KernelSpec& spec, v1::KernelDefinition& kernel) {
  kernel.set_code(spec.code);
  kernel.set_entry(spec.entry);
  kernel.set_file(spec.file);
  kernel.set_keep_restrict(spec.keep_restrict);
  kernel.set_insert_wait(spec.insert_wait);
  kernel.mutable_params()->Assign(spec.params.begin(), spec.params.end());
  kernel.mutable_dynamic()->Assign(spec.dynamic.begin(), spec.dynamic.end());
  kernel.mutable_options()->Assign(spec.options.begin(), spec.options.end());
  kernel.mutable_headers()->insert(spec.headers.begin(), spec.headers.end());
}

std::uint64_t key_value(const RecordedLaunch& launch, const Param& param, std::uint64_t bits) {
  if (!param.is_passed()) return bits;
  if (!param.has_hint()) return 0;
  if (const auto hint = launch.hints.find(param.name); hint != launch.hints.end()) return hint->second;
  return param.dynamic ? kNoHint : Hint::infer(bits).divisor();
}

}  // namespace

void Recording::copy_by_kernel(BufferView from, BufferView to) {
  static const KernelSpec kCopy{.code = std::string(kCopyCode),
                                .entry = "copy_bytes",
                                .params = {"ptr to", "ptr from", "i32 size"},
                                .dynamic = {"size"}};
  constexpr std::uint32_t kThreads = 256;
  // As many blocks as the daemon's copies have, which keep the bus busy.
  const auto blocks = static_cast<std::uint32_t>(std::min<std::uint64_t>(from.size / 16 / kThreads + 1, 64));
  const bool overlaps = !items_.empty();
  launch(kCopy, to, from, static_cast<int>(from.size)).grid(blocks).block(kThreads).pdl(overlaps);
  after_copy_kernel_ = true;
}

Result<ResolvedLaunch> resolve(const RecordedLaunch& launch, const std::string& target) {
  const auto signature = Signature::parse(launch.kernel->params, launch.kernel->dynamic);
  GANTRY_TRY(signature);
  if (signature->params().size() != launch.args.size()) {
    return invalid("{} takes {}, but has {} arguments", launch.kernel->entry, signature->names(),
                   launch.args.size());
  }
  ResolvedLaunch resolved;
  describe(*launch.kernel, *resolved.request.mutable_kernel());
  resolved.request.set_target(target);
  for (std::size_t i = 0; i < launch.args.size(); ++i) {
    const Param& param = signature->params()[i];
    const auto bits = encode(param.type, launch.args[i]);
    GANTRY_TRY(bits);
    resolved.request.add_values(key_value(launch, param, *bits));
    if (param.is_passed()) resolved.params.push_back(*bits);
  }
  return resolved;
}

}  // namespace gantry::bench
