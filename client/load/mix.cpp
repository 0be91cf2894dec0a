#include "client/load/mix.h"

#include "client/job/resources.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::load {
namespace {

Result<double> default_weight(const job::MixedStep& step) {
  return job::match(
      step, [](const job::LaunchItem*) -> Result<double> { return 1.0; },
      [](const job::EvictStep*) -> Result<double> { return 0.0; },
      [](const job::OneOf<job::BatchStep, job::CallStep> auto* repeated) -> Result<double> {
        const auto repeat = job::repeat_of(repeated->repeat);
        GANTRY_TRY(repeat);
        return static_cast<double>(*repeat);
      });
}

std::string default_name(const job::MixedStep& step) {
  return job::match(
      step, [](const job::LaunchItem* launch) { return "launch " + launch->kernel; },
      [](const job::EvictStep* evict) { return "evict " + evict->kernel; },
      [](const job::CallStep* call) { return "call " + call->model; },
      [](const job::BatchStep* batch) { return fmt::format("batch of {}", batch->items.size()); });
}

}  // namespace

Result<Mix> mix_of(const job::Job& job) {
  Mix mix;
  bool has_batch = false;
  for (std::size_t i = 0; i < job.steps.size(); ++i) {
    const auto step = job::as_mixed(job.steps[i]);
    if (!step) continue;
    const job::Share& share = job.shares[i];
    const auto weight = share.weight ? *share.weight : default_weight(*step);
    GANTRY_TRY(within(fmt::format("steps[{}]", i), weight.status()));
    if (*weight == 0) continue;
    const std::string name = share.name.empty() ? fmt::format("{}: {}", i, default_name(*step)) : share.name;
    mix.push_back({i, printable(name), *weight});
    has_batch |= !std::holds_alternative<const job::EvictStep*>(*step);
  }
  if (!has_batch)
    return invalid("nothing to send: no step is a launch, a batch or a call with a weight above 0");
  return mix;
}

Status LiveMix::set_up(const Mix& mix, bool warm) {
  const auto about = [](std::size_t step, const Status& status) {
    return within(fmt::format("steps[{}]", step), status);
  };
  for (std::size_t i = 0; i < job_.steps.size(); ++i) {
    const job::Step& step = job_.steps[i];
    if (entries_.size() < mix.size() && mix[entries_.size()].step == i) {
      GANTRY_TRY(about(i, add(*job::as_mixed(step), warm)));
    } else if (!std::holds_alternative<job::ReadStep>(step)) {
      GANTRY_TRY(about(i, runner_.run(step).status()));
    }
  }
  // A later step may have evicted or reloaded what an earlier one compiled.
  for (std::size_t i = 0; warm && i < mix.size(); ++i) {
    if (entries_[i].evicts == nullptr && !entries_[i].call)
      GANTRY_TRY(about(mix[i].step, client_.specialize(entries_[i].batch).wait()));
  }
  return {};
}

Status LiveMix::add(const job::MixedStep& step, bool warm) {
  Entry& entry = entries_.emplace_back();
  job::Resources& resources = runner_.resources();
  Status added = job::match(
      step,
      [&](const job::LaunchItem* launch) -> Status {
        GANTRY_TRY(move_into(entry.submission, job::Submission::of(launch->sending)));
        return add_item(entry.batch, *launch, resources);
      },
      [&](const job::BatchStep* batch) -> Status {
        GANTRY_TRY(move_into(entry.submission, job::Submission::of(batch->sending)));
        return add_items(entry.batch, batch->items, resources);
      },
      [&](const job::CallStep* call) { return move_into(entry.call, job::LiveCall::open(*call, client_)); },
      [&](const job::EvictStep* evict) -> Status {
        const auto kernel = resources.kernel(evict->kernel);
        if (kernel.ok()) entry.evicts = &(*kernel)->handle;
        return kernel.status();
      });
  if (!added.ok() || !warm || entry.evicts != nullptr) return added;
  if (entry.call) return entry.call->submit().wait();
  // A batch that is dropped in set-up would end the test, so this one has no deadline.
  SubmitOptions options = entry.submission.options(false);
  options.deadline = SubmitOptions().deadline;
  return client_.submit(entry.batch, options).wait();
}

Ticket LiveMix::submit(std::size_t index, bool report) {
  Entry& entry = entries_[index];
  return entry.call ? entry.call->submit() : client_.submit(entry.batch, entry.submission.options(report));
}

}  // namespace gantry::load
