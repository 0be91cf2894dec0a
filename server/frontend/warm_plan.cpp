#include "server/frontend/warm_plan.h"

#include <set>

#include "common/ring_layout.h"
#include "server/frontend/encode_items.h"
#include "server/worker/arguments.h"
#include "server/worker/supervisor_link.h"

namespace gantry::frontend {
namespace {

using supervisor::SharedDefinition;
using worker::Specialization;

// Each reload step copies its kernel's headers and variants, so a small request can ask for much.
constexpr std::uint64_t kMaxPlanBytes = 8 * wire::kMaxRequestBytes;
constexpr std::uint64_t kVariantOverhead = 256;

Result<Specialization> specialization_of(const worker::Program& program, const v1::Launch& launch) {
  constexpr Handle kBuffer(0, 0);
  worker::HandleTable<worker::Extent> table;
  table.add(kBuffer, {.address = 1U << Hint::kMaxLog2, .size = UINT64_MAX});
  v1::Launch only_args;
  *only_args.mutable_args() = launch.args();
  for (v1::Argument& arg : *only_args.mutable_args()) {
    if (arg.pointer().buffer() != 0) arg.mutable_pointer()->set_buffer(kBuffer.value());
  }
  wire::BatchWriter writer;
  GANTRY_TRY(encode_launch(only_args, writer));
  std::vector<std::uint64_t> params(program.param_words);
  Specialization specialization;
  GANTRY_TRY(worker::bind(program, wire::BatchReader(writer.bytes()).next(), worker::Buffers(table, 0), false,
                          params.data(), specialization));
  return specialization;
}

class Planner {
 public:
  Planner(const supervisor::Toolchain& toolchain, std::uint64_t max_source_bytes)
      : toolchain_(toolchain), max_source_bytes_(max_source_bytes) {}

  Status add(const v1::WarmKernel& kernel) {
    const v1::KernelDefinition& given = kernel.definition();
    const auto check = [&](const Status& status) {
      if (!status.ok())
        plan.refusals.push_back({given.name().empty() ? given.entry() : given.name(), status});
      if (!status.ok()) bytes_ += plan.refusals.back().kernel.size() + kVariantOverhead;
      return status.ok();
    };
    in_use_.clear();
    latest_.reset();
    if (!check(define(given))) return {};
    for (const v1::WarmStep& step : kernel.steps()) {
      if (step.has_launch()) check(launch(step.launch()));
      if (step.has_reload()) check(reload(step.reload()));
      if (step.evict()) in_use_.clear();
      if (bytes_ > kMaxPlanBytes)
        return error(Code::kResourceExhausted, "too many variants and reloads for one call; split it");
    }
    return {};
  }

  WarmPlan plan;

 private:
  Status define(v1::KernelDefinition kernel) {
    bytes_ += kernel.ByteSizeLong();
    const auto defined = supervisor::define(std::move(kernel), toolchain_, max_source_bytes_);
    GANTRY_TRY(defined);
    definition_ = *defined;
    program_ = worker::make_program(definition_->program);
    return {};
  }

  Status launch(const v1::Launch& launch) {
    const auto specialization = specialization_of(*program_, launch);
    GANTRY_TRY(specialization);
    use(*specialization);
    return {};
  }

  // As LaunchSite::needed_for().
  Status reload(const std::string& code) {
    v1::KernelDefinition changed = definition_->kernel;
    changed.set_code(code);
    GANTRY_TRY(define(std::move(changed)));
    const Signature& signature = program_->signature;
    const auto carry_over = [&](Specialization specialization, bool keep_hints) {
      if (!keep_hints) specialization.clear_hints(signature.params().size());
      use(specialization);
    };
    for (const auto& values : std::exchange(in_use_, {}))
      carry_over(Specialization::from_values(signature, values), program_->uses_hints);
    if (!in_use_.empty()) return {};
    if (!latest_ && std::ranges::all_of(signature.params(), &Param::is_passed))
      latest_.emplace().reset(signature.params().size());
    if (latest_) carry_over(*latest_, false);
    return {};
  }

  void use(const Specialization& specialization) {
    const std::vector<std::uint64_t> values = specialization.values(program_->signature);
    latest_ = specialization;
    in_use_.insert(values);
    if (!planned_.emplace(program_->digest, values).second) return;
    plan.variants.push_back({definition_, values});
    bytes_ += kVariantOverhead + 2 * values.size() * sizeof values[0];
  }

  const supervisor::Toolchain& toolchain_;
  std::uint64_t max_source_bytes_;
  std::set<std::pair<std::string, std::vector<std::uint64_t>>> planned_;
  std::uint64_t bytes_ = 0;

  // Of the handle whose steps are being followed.
  SharedDefinition definition_;
  std::shared_ptr<const worker::Program> program_;
  std::set<std::vector<std::uint64_t>> in_use_;
  std::optional<Specialization> latest_;
};

}  // namespace

Result<WarmPlan> plan_warm(const v1::WarmRequest& request, const supervisor::Toolchain& toolchain,
                           std::uint64_t max_source_bytes) {
  Planner planner(toolchain, max_source_bytes);
  for (const v1::WarmKernel& kernel : request.kernels()) GANTRY_TRY(planner.add(kernel));
  return std::move(planner.plan);
}

}  // namespace gantry::frontend
