#include "client/load/live_mix.h"

#include "client/job/items.h"
#include "common/errors.h"

namespace gantry::load {

Status LiveMix::set_up(const Mix& mix, bool warm) {
  const auto about = [](std::size_t step, const Status& status) {
    return within(fmt::format("steps[{}]", step), status);
  };
  for (std::size_t i = 0; i < job_.steps.size(); ++i) {
    const job::Step& step = job_.steps[i];
    if (entries_.size() < mix.size() && mix[entries_.size()].step == i) {
      GANTRY_TRY(about(i, add(step, warm)));
    } else if (!std::holds_alternative<job::ReadStep>(step)) {
      GANTRY_TRY(about(i, runner_.run(step).status()));
    }
  }
  // A later step may have evicted or reloaded what an earlier one compiled.
  for (std::size_t i = 0; warm && i < mix.size(); ++i) {
    if (entries_[i].evicts == nullptr)
      GANTRY_TRY(about(mix[i].step, client_.specialize(entries_[i].batch).wait()));
  }
  return {};
}

Status LiveMix::add(const job::Step& step, bool warm) {
  Entry& entry = entries_.emplace_back();
  job::Resources& resources = runner_.resources();
  if (const auto* evict = std::get_if<job::EvictStep>(&step)) {
    const auto kernel = resources.kernel(evict->kernel);
    if (kernel.ok()) entry.evicts = &(*kernel)->handle;
    return kernel.status();
  }
  if (const auto* launch = std::get_if<job::LaunchItem>(&step))
    GANTRY_TRY(add_item(entry.batch, *launch, resources));
  if (const auto* batch = std::get_if<job::BatchStep>(&step))
    GANTRY_TRY(add_items(entry.batch, batch->items, resources));
  return warm ? client_.submit(entry.batch).wait() : Status();
}

}  // namespace gantry::load
