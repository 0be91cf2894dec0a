#include "server/frontend/warmer.h"

#include <deque>
#include <set>

#include "common/kernel_source.h"
#include "common/messages.h"
#include "common/ring_layout.h"
#include "server/frontend/encode_items.h"
#include "server/launch/arguments.h"
#include "server/launch/launch_site.h"
#include "server/launch/messages.h"

namespace gantry::frontend {
namespace {

using launch::Specialization;
using supervisor::SharedDefinition;

// Each reload step copies its kernel's headers and variants, so a small request can ask for much.
constexpr std::uint64_t kMaxPlanBytes = 8 * wire::kMaxRequestBytes;
constexpr std::uint64_t kVariantOverhead = 256;

constexpr Handle kAnyBuffer(0, 0);

Status encode_with_any_buffer(const v1::Launch& launch, wire::BatchWriter& writer) {
  v1::Launch only_args;
  *only_args.mutable_args() = launch.args();
  for (v1::Argument& arg : *only_args.mutable_args()) {
    if (arg.pointer().buffer() != 0) arg.mutable_pointer()->set_buffer(kAnyBuffer.value());
    if (arg.tensor().data().buffer() != 0)
      arg.mutable_tensor()->mutable_data()->set_buffer(kAnyBuffer.value());
  }
  return encode_launch(only_args, writer);
}

// Works out which variants a warm request takes, with the code that a worker uses for a launch. It takes each
// kernel's steps on a launch site whose variants hold no code.
class WarmPlanner {
 public:
  WarmPlanner(const supervisor::Toolchain& toolchain, const supervisor::Limits& limits)
      : toolchain_(toolchain), limits_(limits) {
    buffers_.add(kAnyBuffer, {.address = 1U << Hint::kMaxLog2, .size = UINT64_MAX});
  }

  Status add(const v1::WarmKernel& kernel) {
    const v1::KernelDefinition& given = kernel.definition();
    const auto check = [&](const Status& status) {
      if (!status.ok())
        plan.refusals.push_back({given.name().empty() ? given.entry() : given.name(), status});
      if (!status.ok()) bytes_ += plan.refusals.back().kernel.size() + kVariantOverhead;
      return status.ok();
    };
    if (!check(define(given))) return {};
    site_.emplace(launch::make_program(definition_->program));
    for (const v1::WarmStep& step : kernel.steps()) {
      if (step.has_launch()) check(launch(step.launch()));
      if (step.has_reload()) check(reload(only_code(step.reload())));
      if (step.has_reload_with_headers()) check(reload(step.reload_with_headers()));
      if (step.evict()) loaded_.clear();
      if (bytes_ > kMaxPlanBytes)
        return error(Code::kResourceExhausted, "too many variants and reloads for one call; split it");
    }
    return {};
  }

  WarmPlan plan;

 private:
  Status define(v1::KernelDefinition kernel) {
    bytes_ += kernel.ByteSizeLong();
    GANTRY_TRY(
        move_into(definition_, supervisor::define(std::move(kernel), toolchain_, limits_.source_bytes)));
    return {};
  }

  Status launch(const v1::Launch& launch) {
    wire::BatchWriter writer;
    GANTRY_TRY(encode_with_any_buffer(launch, writer));
    const wire::Launch item = wire::BatchReader(writer.bytes()).next_launch().value();
    std::vector<std::uint64_t> params(site_->program()->param_words);
    for (Specialization specialization;;) {
      const launch::Program& program = *site_->program();
      GANTRY_TRY(
          launch::bind(program, item, launch::Buffers(buffers_, 0), false, params.data(), specialization));
      if (site_->knows(specialization)) return {};
      const auto stormy = site_->misses().note_hints(program, specialization, item.args);
      if (!stormy) {
        load(specialization);
        return {};
      }
      site_->make_dynamic(*stormy);
    }
  }

  static v1::ReloadKernel only_code(const std::string& code) {
    v1::ReloadKernel change;
    change.set_code(code);
    return change;
  }

  Status reload(const v1::ReloadKernel& change) {
    const SharedDefinition old = definition_;
    v1::KernelDefinition changed = old->kernel;
    apply_reload(change, changed);
    GANTRY_TRY(define(std::move(changed)));
    const auto next = launch::make_program(definition_->program);
    if (const Status refusal = site_->check_switch_to(*next); !refusal.ok()) {
      definition_ = old;
      return refusal;
    }
    const std::vector<Specialization> needed = site_->needed_for(*next);
    site_->switch_to(next);
    for (const Specialization& specialization : needed) load(specialization);
    return {};
  }

  void load(const Specialization& specialization) {
    const auto variant =
        loaded_.emplace_back(std::make_shared<launch::Variant>(site_->program(), specialization));
    variant->state = launch::Variant::State::kReady;
    site_->store(*variant, {});
    if (loaded_.size() > limits_.variants) loaded_.pop_front();

    const std::vector<std::uint64_t> values = specialization.values(definition_->signature);
    bytes_ += kVariantOverhead + 2 * values.size() * sizeof values[0];
    if (planned_.emplace(definition_->program.digest(), values).second)
      plan.variants.push_back({definition_, values});
  }

  const supervisor::Toolchain& toolchain_;
  const supervisor::Limits& limits_;
  launch::HandleTable<launch::Extent> buffers_;
  std::set<std::pair<std::string, std::vector<std::uint64_t>>> planned_;
  std::uint64_t bytes_ = 0;

  // These belong to the kernel whose steps are being followed.
  SharedDefinition definition_;
  std::optional<launch::LaunchSite> site_;
  std::deque<std::shared_ptr<launch::Variant>> loaded_;
};

constexpr std::size_t kMaxUnsentProgress = 256;

}  // namespace

Warmer::Warmer(supervisor::Services& services, supervisor::Identity caller, const v1::WarmRequest& request,
               Stream& stream)
    : services_(services),
      caller_(std::move(caller)),
      request_(request),
      stream_(stream),
      client_(services.compilers.guest()) {}

void Warmer::start() {
  if (!services_.images.has_disk())
    return stream_.finish({Code::kFailedPrecondition, "this daemon has no disk cache to warm"});
  const std::string& target = request_.target();
  for (const supervisor::Gpu& gpu : services_.gpus.all()) {
    if (target.empty() || target == gpu.toolchain.target) return plan(gpu.toolchain);
  }
  services_.compilers.find_toolchain(client_, target, [this, alive = weak_from_this()](const auto& found) {
    if (!alive.expired()) found.ok() ? plan(*found) : stream_.finish(found.status());
  });
}

void Warmer::plan(const supervisor::Toolchain& toolchain) {
  WarmPlanner planner(toolchain, services_.settings.limits);
  for (const v1::WarmKernel& kernel : request_.kernels()) {
    if (const Status status = planner.add(kernel); !status.ok()) return stream_.finish(status);
  }
  plan_ = std::move(planner.plan);
  for (const auto& [kernel, reason] : plan_.refusals) stream_.write(response_for(kernel, reason));
  proceed();
}

void Warmer::proceed() {
  const std::size_t at_once = services_.compilers.share();
  while (begun_ < plan_.variants.size() && in_progress_ < at_once && stream_.backlog() < kMaxUnsentProgress)
    fetch(plan_.variants[begun_++]);
  if (begun_ == plan_.variants.size() && in_progress_ == 0) stream_.finish({});
}

void Warmer::fetch(const WarmPlan::Variant& variant) {
  ++in_progress_;
  const auto done = [this, alive = weak_from_this(),
                     &variant](const Result<supervisor::ImageSource::Found>& found) {
    if (alive.expired()) return;
    --in_progress_;
    v1::WarmResponse response = response_for(variant.definition->kernel.name(), found.status());
    *response.mutable_variant() =
        describe_variant(*variant.definition, variant.values, found.ok() ? found->entry.get() : nullptr);
    if (found.ok()) response.set_resolved(to_message(found->origin));
    stream_.write(std::move(response));
    proceed();
  };
  services_.images.get({.identity = caller_.name,
                        .client = client_,
                        .definition = variant.definition,
                        .values = variant.values,
                        .must_store = true},
                       done);
}

v1::WarmResponse Warmer::response_for(const std::string& kernel, const Status& status) const {
  v1::WarmResponse response;
  response.set_total(plan_.variants.size() + plan_.refusals.size());
  response.set_kernel(kernel);
  set_error(response, status);
  return response;
}

}  // namespace gantry::frontend
