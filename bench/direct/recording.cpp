#include "bench/direct/recording.h"

#include "common/errors.h"
#include "common/hint.h"
#include "common/signature.h"

namespace gantry::bench {
namespace {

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
