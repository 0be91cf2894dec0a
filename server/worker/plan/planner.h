// Turns a batch into a plan.
#pragma once

#include "server/launch/validation.h"
#include "server/worker/code/matmul_cache.h"
#include "server/worker/plan/resolver.h"

namespace gantry::worker {

// What a batch is submitted for. Only the first runs anything.
enum class Purpose : std::uint8_t { kRun, kPrepare, kSpecialize };

// Validates the batches of one Scope, whole, and resolves their launches. It trusts nothing in a batch, and
// once warm it allocates nothing. It has the same owner as the scope, and only the dispatch thread uses it.
//
// `number` is the number of the batch that is being planned, which decides the handles that it may use.
class Planner {
 public:
  struct Options {
    bool fallback = false;
    std::size_t max_items = SIZE_MAX;
    // So many items at the start of each batch are the worker's own, and messages number the items after
    // them.
    std::size_t own_items = 0;
    // No batch ever moves or changes, so one that comes again is known by its address.
    bool fixed_batches = false;
  };

  Planner(const device::Info& device, Scope& scope, Resolver resolver, MatmulCache& matmuls,
          const Options& options)
      : device_(device),
        scope_(scope),
        resolver_(std::move(resolver)),
        matmuls_(matmuls),
        options_(options) {}

  // Gives the executable for a new batch, as ready, waiting or failed. Most batches are an earlier one again,
  // give or take some arguments and grids, and then that one's plan is reused and only what changed is
  // checked.
  Executable& executable_for(std::span<const std::byte> batch, Purpose purpose, std::uint64_t number,
                             Executables& executables);

  // Plans the executable's batch from its start. If that leaves it waiting, call this again once the wait is
  // over. A failure names the item.
  void plan(Executable& executable, Purpose purpose, std::uint64_t number);

  // Adds the plan's launches and misses to the figures of their sites. Call it once the batch is on its way,
  // and before the scope changes. A batch that did not run adds only its misses.
  void count_uses(const Plan& plan, bool ran);
  // Whether the plan would serve its batch again as it is.
  bool is_current(const Plan& plan) const { return plan.basis == basis(); }

 private:
  // One pass over a batch.
  struct Pass {
    Executable& executable;
    Plan& plan;
    Purpose purpose;
    std::uint64_t number;
    launch::Conditions conditions;
    std::uint64_t* next_params;
    std::size_t launches = 0;
  };

  Plan::Basis basis() const { return {resolver_.epoch(), scope_.changes()}; }
  bool adapt(Executable& executable, std::span<const std::byte> batch, std::uint64_t number);
  bool adapt_launch(Executable& executable, const Plan::Launch& planned, std::span<const std::byte> batch,
                    const launch::Conditions& conditions);

  Status add_items(Pass& pass);
  Status add_launch(Pass& pass, LaunchSite& site, const wire::Launch& launch);
  Status resolve_miss(const Pass& pass, LaunchSite& site, Plan::Launch& planned);
  launch::PdlDrop why_no_pdl(const Plan& plan, const Program& program, const Variant& variant) const;
  Status add_matmul(Pass& pass, const wire::MatmulItem& item);

  const device::Info& device_;
  Scope& scope_;
  Resolver resolver_;
  MatmulCache& matmuls_;
  Options options_;
  std::uint64_t versions_ = 0;
  // Room for the launch that is being validated.
  Specialization specialization_;
  std::vector<std::uint64_t> scratch_params_;
};

}  // namespace gantry::worker
