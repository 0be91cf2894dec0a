#include "client/load/mix.h"

#include "common/errors.h"
#include "common/text.h"

namespace gantry::load {
namespace {

Result<double> default_weight(const job::Step& step) {
  if (std::holds_alternative<job::EvictStep>(step)) return 0.0;
  const auto* batch = std::get_if<job::BatchStep>(&step);
  if (batch == nullptr || !batch->repeat) return 1.0;
  const auto repeat = job::to_bits(ScalarType::kU64, *batch->repeat);
  GANTRY_TRY(within("repeat", repeat.status()));
  if (*repeat == 0) return invalid("repeat must be at least 1");
  return static_cast<double>(*repeat);
}

std::string default_name(const job::Step& step) {
  if (const auto* launch = std::get_if<job::LaunchItem>(&step)) return "launch " + launch->kernel;
  if (const auto* evict = std::get_if<job::EvictStep>(&step)) return "evict " + evict->kernel;
  return fmt::format("batch of {}", std::get<job::BatchStep>(step).items.size());
}

}  // namespace

Result<Mix> mix_of(const job::Job& job) {
  Mix mix;
  bool has_batch = false;
  for (std::size_t i = 0; i < job.steps.size(); ++i) {
    const job::Step& step = job.steps[i];
    if (!job::can_be_mixed(step)) continue;
    const job::Share& share = job.shares[i];
    const auto weight = share.weight ? *share.weight : default_weight(step);
    GANTRY_TRY(within(fmt::format("steps[{}]", i), weight.status()));
    if (*weight == 0) continue;
    const std::string name = share.name.empty() ? fmt::format("{}: {}", i, default_name(step)) : share.name;
    mix.push_back({i, printable(name), *weight});
    has_batch |= !std::holds_alternative<job::EvictStep>(step);
  }
  if (!has_batch) return invalid("nothing to send: no step is a launch or a batch with a weight above 0");
  return mix;
}

}  // namespace gantry::load
