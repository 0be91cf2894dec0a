#include "client/job/runner.h"

#include "client/job/arguments.h"
#include "client/job/files.h"
#include "common/errors.h"

namespace gantry::job {
namespace {

class Collector {
 public:
  explicit Collector(const Job& job) : job_(job) {}

  void operator()(const LaunchItem& item) {
    auto* kernel = find(item.kernel);
    if (kernel == nullptr) return;
    ArgumentStore store;
    const auto args = arguments(item, kernel->signature, std::bind_front(&Collector::buffer, this), store);
    const auto overrides = hints(item);
    if (!args.ok() || !overrides.ok())
      return list.refuse(item.kernel, args.ok() ? overrides.status() : args.status());
    list.add_launch(*kernel, {*args, *overrides});
  }
  void operator()(const SpecializeStep& step) { (*this)(step.launch); }
  void operator()(const BatchStep& step) {
    for (const Item& item : step.items) {
      if (const LaunchItem* launch = launch_in(item)) (*this)(*launch);
    }
  }
  void operator()(const OneOf<ReadStep, CallStep> auto& /*step*/) {}
  void operator()(const EvictStep& step) {
    if (auto* kernel = find(step.kernel)) kernel->message.add_steps()->set_evict(true);
  }
  void operator()(const ReloadStep& step) {
    if (auto* kernel = find(step.kernel)) list.add_reload(*kernel, step.code);
  }

  detail::WarmList list;

 private:
  // Gives null for a kernel that is refused, which is reported once.
  detail::WarmList::Kernel* find(const std::string& name) {
    const auto [known, is_new] = kernels_.try_emplace(name);
    if (!is_new) return known->second;
    return known->second = list.add_kernel(name, load_kernel(job_.kernels.at(name)));
  }

  Result<BufferView> buffer(const std::string& name) const {
    if (!job_.buffers.contains(name)) return invalid("the job has no buffer '{}'", name);
    return BufferView{.handle = 1};
  }

  const Job& job_;
  std::map<std::string, detail::WarmList::Kernel*> kernels_;
};

}  // namespace

detail::WarmList warm_list(const Job& job) {
  Collector collector(job);
  for (const Step& step : job.steps) std::visit(collector, step);
  return std::move(collector.list);
}

}  // namespace gantry::job
