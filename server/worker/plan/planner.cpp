#include "server/worker/plan/planner.h"

#include <cstring>

#include "common/bytes.h"
#include "server/launch/matmul.h"

namespace gantry::worker {
namespace {

using Bytes = std::span<const std::byte>;
using device::Op;
using device::OpKind;
using launch::fx_hash;
using launch::PdlDrop;

// One launch's part in Plan::layout.
std::uint64_t layout_of(std::uint64_t op, const device::Geometry& geometry) {
  const auto& [grid, block, shared_bytes] = geometry;
  std::uint64_t hash = fx_hash(0, op << 32 | grid.x);
  hash = fx_hash(hash, std::uint64_t{grid.y} << 48 | std::uint64_t{grid.z} << 32 | shared_bytes);
  return fx_hash(hash, std::uint64_t{block.x} << 32 | block.y << 16 | block.z);
}

// One launch's part in Plan::shape.
std::uint64_t shape_of(const Variant& variant, const LaunchAttributes& attributes) {
  const auto& [pdl, cooperative, cluster] = attributes;
  return reinterpret_cast<std::uintptr_t>(&variant) ^
         ((pdl ? 1 : 0) | (cooperative ? 2 : 0) | std::uint64_t{cluster.x} << 48 |
          std::uint64_t{cluster.y} << 53 | std::uint64_t{cluster.z} << 58);
}

bool same_bytes(Bytes a, Bytes b, std::size_t begin, std::size_t end) {
  return begin == end || std::memcmp(a.data() + begin, b.data() + begin, end - begin) == 0;
}

// Whether two batches of one size are equal outside the launches that the plan has.
bool same_between_launches(const Plan& plan, Bytes a, Bytes b) {
  std::size_t position = 0;
  for (const Plan::Launch& planned : plan.launches) {
    if (!same_bytes(a, b, position, planned.begin)) return false;
    position = planned.end;
  }
  return same_bytes(a, b, position, a.size());
}

// Whether one batch looks like the other at another size, which is better off with a plan of its own.
bool looks_resized(const Plan& plan, Bytes a, Bytes b) {
  const auto has_new_grid = [&](const Plan::Launch& planned) {
    const std::size_t grid = planned.begin + offsetof(wire::LaunchItem, grid);
    return !same_bytes(a, b, grid, grid + sizeof(Dim3));
  };
  return plan.launches.size() > 8 && has_new_grid(plan.launches.front()) &&
         has_new_grid(plan.launches.back());
}

void add_transfer(Plan& plan, const Op& op) {
  if (op.size == 0) return;
  plan.ops.push_back(op);
  plan.op_variants.push_back(nullptr);
  plan.shape = fx_hash(plan.shape, static_cast<std::uint64_t>(op.kind));
  if (op.is_patchable()) return;
  for (const std::uint64_t word : {op.destination, op.source, op.size, std::uint64_t{op.width}})
    plan.shape = fx_hash(plan.shape, word);
}

Status add_copy(Plan& plan, const wire::CopyItem& copy, const Buffers& buffers) {
  const auto from = buffers.locate(copy.from, copy.size);
  if (!from.ok()) return within("source", from.status());
  const auto to = buffers.locate_to_write(copy.to, copy.size);
  if (!to.ok()) return within("destination", to.status());
  if (*from < *to + copy.size && *to < *from + copy.size) return invalid("source and destination overlap");
  add_transfer(plan, {.kind = OpKind::kCopy, .destination = *to, .source = *from, .size = copy.size});
  return {};
}

Status add_fill(Plan& plan, const wire::FillItem& fill, const Buffers& buffers) {
  const auto to = buffers.locate_to_write(fill.to, fill.size);
  GANTRY_TRY(to);
  if (!std::has_single_bit(fill.width) || fill.width > 8)
    return invalid("a fill's pattern has 1, 2, 4 or 8 bytes, not {}", fill.width);
  if (fill.to.offset % fill.width != 0 || fill.size % fill.width != 0) {
    return invalid("offset {} and size {} must be multiples of the pattern's {} bytes", fill.to.offset,
                   fill.size, fill.width);
  }
  add_transfer(plan, {.kind = OpKind::kFill,
                      .destination = *to,
                      .source = fill.pattern,
                      .size = fill.size,
                      .width = fill.width});
  return {};
}

// Each address is a fill of its own, so a graph is patched for it as for any small fill.
Status add_addresses(Plan& plan, const wire::Addresses& addresses, const Buffers& buffers) {
  constexpr std::uint32_t kWidth = sizeof(device::Address);
  const auto to = buffers.locate_to_write(addresses.item.to, addresses.size());
  if (!to.ok()) return within("destination", to.status());
  if (*to % kWidth != 0) return invalid("offset {} must be a multiple of 8", addresses.item.to.offset);
  for (std::size_t i = 0; i < addresses.targets.size(); ++i) {
    const wire::Place target = addresses.targets[i];
    const auto address =
        target.buffer == 0 && target.offset == 0 ? device::Address{} : buffers.locate(target, 0);
    if (!address.ok()) return within(fmt::format("address {}", i), address.status());
    add_transfer(plan, {.kind = OpKind::kFill,
                        .destination = *to + i * kWidth,
                        .source = *address,
                        .size = kWidth,
                        .width = kWidth});
  }
  return {};
}

}  // namespace

Executable& Planner::executable_for(Bytes batch, Purpose purpose, std::uint64_t number,
                                    Executables& executables) {
  const Plan::Basis now = basis();
  Executable* found = executables.find([&](const Executable& each) {
    return each.batch.size() == batch.size() &&
           (each.batch.data() == batch.data() || each.fixed_source == batch.data() ||
            same_bytes(each.batch, batch, 0, batch.size()));
  });
  if (found == nullptr && purpose == Purpose::kRun) {
    // Looking further back, or trying more often, would cost more than planning. A prepared batch must stay
    // as it is, to be prepared again.
    int looks_left = 12;
    int tries_left = 2;
    found = executables.find([&](Executable& each) {
      return !each.prepared && looks_left-- > 0 && each.plan.basis == now &&
             each.batch.size() == batch.size() && !looks_resized(each.plan, each.batch, batch) &&
             same_between_launches(each.plan, each.batch, batch) && tries_left-- > 0 &&
             adapt(each, batch, number);
    });
  }
  Executable& executable = found != nullptr ? *found : executables.add(batch);
  executables.use(executable);
  if (options_.fixed_batches) executable.fixed_source = batch.data();
  executable.plan.reused = purpose == Purpose::kRun && executable.plan.basis == now;
  if (executable.plan.reused) {
    GANTRY_CHECK(executable.state == Executable::State::kReady);
  } else {
    executable.stop_waiting();
    plan(executable, purpose, number);
  }
  return executable;
}

// Makes the executable that of `batch`, which differs from its own only inside launches. It never reports an
// error: a batch that it cannot adapt to is planned from its start, which does.
bool Planner::adapt(Executable& executable, Bytes batch, std::uint64_t number) {
  Plan& plan = executable.plan;
  executable.fixed_source = nullptr;
  plan.version_before = std::exchange(plan.version, ++versions_);
  plan.changed_ops.clear();
  const launch::Conditions conditions{scope_.buffers_for(number), device_.limits};
  auto planned = plan.launches.begin();
  for (std::size_t at = 0; (at = first_difference(executable.batch, batch, at)) < batch.size();
       at = planned->end) {
    while (planned->end <= at) ++planned;
    if (!adapt_launch(executable, *planned, batch, conditions)) return false;
  }
  return true;
}

// Changes the executable's plan and its batch together, or neither, so that they always agree.
bool Planner::adapt_launch(Executable& executable, const Plan::Launch& planned, Bytes batch,
                           const launch::Conditions& conditions) {
  const Bytes bytes = batch.subspan(planned.begin, planned.end - planned.begin);
  const auto launch = wire::BatchReader(bytes).next_launch();
  if (!launch || planned.op == Plan::kNoOp) return false;
  const wire::LaunchItem& now = launch->item;
  const auto& before = *reinterpret_cast<const wire::LaunchItem*>(&executable.batch[planned.begin]);
  if (now.kernel != before.kernel || now.flags != before.flags || now.arg_count != before.arg_count ||
      now.data_bytes != before.data_bytes || now.cluster != before.cluster) {
    return false;
  }

  Plan& plan = executable.plan;
  Op& held = plan.ops[planned.op];
  scratch_params_.resize(std::max(scratch_params_.size(), held.params.size()));
  const auto same_variant = [&] {
    return specialization_ == planned.variant->specialization ? planned.variant : nullptr;
  };
  Op op;
  if (!launch::validate_launch(*planned.site->program(), *launch, conditions, scratch_params_.data(),
                               specialization_, same_variant, op, &held)
           .ok() ||
      op.module == nullptr) {
    return false;
  }
  if (op.geometry != held.geometry) {
    plan.layout += layout_of(planned.op, op.geometry) - layout_of(planned.op, held.geometry);
    held.geometry = op.geometry;
  }
  plan.changed_ops.push_back(planned.op);
  copy_span(op.params, plan.params.data() + (held.params.data() - plan.params.data()));
  copy_span(bytes, executable.batch.data() + planned.begin);
  return true;
}

void Planner::plan(Executable& executable, Purpose purpose, std::uint64_t number) {
  Plan& plan = executable.plan;
  // What an earlier pass resolved is a site hit now, but its launch keeps the first result.
  if (executable.state != Executable::State::kWaiting) plan.launches.clear();
  executable.wait.start_pass();
  plan.basis.reset();
  plan.version = ++versions_;
  plan.version_before = 0;
  plan.ops.clear();
  plan.op_variants.clear();
  plan.first_ops.clear();
  plan.shape = plan.layout = plan.kernels = plan.site_hits = plan.pdl_dropped = 0;
  plan.reused = plan.no_replay = false;
  // Parameters never take more room than the items that carry them.
  plan.params.resize(std::max(plan.params.size(), executable.batch.size() / sizeof(std::uint64_t)));

  Pass pass{executable,
            plan,
            purpose,
            number,
            {scope_.buffers_for(number), device_.limits, purpose == Purpose::kSpecialize},
            plan.params.data()};
  executable.failure = add_items(pass);
  if (executable.failure.ok() && !executable.wait.awaited.empty()) {
    for (const Plan::Launch& planned : plan.launches) executable.wait.held.emplace_back(*planned.variant);
    executable.state = Executable::State::kWaiting;
    return;
  }
  executable.wait.clear();
  executable.state = executable.failure.ok() ? Executable::State::kReady : Executable::State::kFailed;
  // Adapting the plan later must not allocate.
  plan.changed_ops.reserve(plan.launches.size());
  if (executable.failure.ok() && purpose == Purpose::kRun && plan.site_hits == plan.launches.size() &&
      !scope_.expires_after(number))
    plan.basis = basis();
}

Status Planner::add_items(Pass& pass) {
  const Buffers& buffers = pass.conditions.buffers;
  const bool skip_transfers = pass.purpose == Purpose::kSpecialize;
  wire::BatchReader reader(pass.executable.batch);
  for (std::size_t index = 0; !reader.at_end(); ++index) {
    if (index == options_.max_items) return over_limit("items in a batch", index, "--max-batch-items");
    pass.plan.first_ops.push_back(pass.plan.ops.size());
    const auto about = [&](std::string_view what, const Status& status) {
      return status.ok() ? Status()
                         : within(fmt::format("item {} ({})", index - options_.own_items, what), status);
    };
    GANTRY_TRY(reader.next(
        [&](const wire::Launch& launch) {
          const Handle handle(launch.item.kernel);
          LaunchSite* site = scope_.site(handle, pass.number);
          if (site == nullptr) return about("launch", unknown_handle("kernel", handle));
          const Status status = add_launch(pass, *site, launch);
          return status.ok() ? Status() : about("launch " + site->program()->name, status);
        },
        [&](const wire::CopyItem& copy) {
          return skip_transfers ? Status() : about("copy", add_copy(pass.plan, copy, buffers));
        },
        [&](const wire::FillItem& fill) {
          return skip_transfers ? Status() : about("fill", add_fill(pass.plan, fill, buffers));
        },
        [&](const wire::MatmulItem& matmul) { return about("matmul", add_matmul(pass, matmul)); },
        [&](const wire::Addresses& addresses) {
          if (pass.plan.ops.size() + addresses.targets.size() > options_.max_items)
            return over_limit("items and addresses in a batch", options_.max_items, "--max-batch-items");
          return skip_transfers ? Status() : about("fill", add_addresses(pass.plan, addresses, buffers));
        },
        [&](wire::Malformed /*item*/) {
          return invalid("item {}: malformed ring entry: it is cut short, or of no known kind",
                         index - options_.own_items);
        }));
  }
  return {};
}

Status Planner::add_launch(Pass& pass, LaunchSite& site, const wire::Launch& launch) {
  Plan& plan = pass.plan;
  if (pass.launches == plan.launches.size()) plan.launches.emplace_back();
  Plan::Launch& planned = plan.launches[pass.launches];
  const Program& program = *site.program();
  std::optional<std::size_t> stormy_param;
  Status miss;
  const auto find_variant = [&]() -> const Variant* {
    planned.variant = resolver_.find_in_site(site, specialization_);
    if (planned.variant != nullptr) [[likely]] {
      if (planned.resolved == Resolution::kFallback) planned.resolved = Resolution::kSite;
      if (planned.resolved == Resolution::kSite) ++plan.site_hits;
    } else if (stormy_param = site.misses().note_hints(program, specialization_, launch.args);
               !stormy_param) {
      miss = resolve_miss(pass, site, planned);
    }
    return planned.variant;
  };
  Op op;
  GANTRY_TRY(launch::validate_launch(program, launch, pass.conditions, pass.next_params, specialization_,
                                     find_variant, op));
  GANTRY_TRY(miss);
  if (stormy_param) [[unlikely]] {
    site.make_dynamic(*stormy_param);
    return add_launch(pass, site, launch);
  }
  ++pass.launches;
  planned.site = &site;
  planned.begin = launch.bytes().data() - pass.executable.batch.data();
  planned.end = planned.begin + launch.bytes().size();
  if (op.module == nullptr) return {};

  Variant& variant = *planned.variant;
  if ((launch.item.flags & wire::kPdl) != 0) {
    const PdlDrop drop = why_no_pdl(plan, program, variant);
    planned.pdl = op.attributes.pdl = drop == PdlDrop::kNone;
    planned.pdl_drops =
        planned.pdl ? nullptr : &site.misses().history().pdl_drops[static_cast<std::size_t>(drop)];
    if (!planned.pdl) ++plan.pdl_dropped;
  }
  pass.next_params += program.param_words;
  planned.op = plan.ops.size();
  plan.ops.push_back(op);
  plan.op_variants.push_back(&variant);
  ++plan.kernels;
  // Handles that differ in no_replay share a variant, so the site's program is the one to ask.
  plan.no_replay |= program.no_replay || variant.reads_grid_id;
  plan.layout += layout_of(planned.op, op.geometry);
  plan.shape = fx_hash(plan.shape, shape_of(variant, op.attributes));
  return {};
}

Status Planner::resolve_miss(const Pass& pass, LaunchSite& site, Plan::Launch& planned) {
  const bool may_fall_back = options_.fallback && pass.purpose == Purpose::kRun;
  const Specialization strongest =
      launch::strongest_hints(*site.program(), pass.next_params, specialization_);
  const auto resolved = resolver_.resolve_miss(site, specialization_, may_fall_back ? &strongest : nullptr,
                                               pass.executable.wait);
  GANTRY_TRY(resolved);
  planned.variant = resolved->variant;
  planned.resolved = resolved->how;
  return {};
}

PdlDrop Planner::why_no_pdl(const Plan& plan, const Program& program, const Variant& variant) const {
  if (!device_.pdl) return PdlDrop::kDeviceLacksPdl;
  if (!variant.waits && !program.orders_itself) return PdlDrop::kKernelNeverWaits;
  return !plan.ops.empty() && plan.ops.back().kind == OpKind::kLaunch ? PdlDrop::kNone
                                                                      : PdlDrop::kNoKernelBefore;
}

Status Planner::add_matmul(Pass& pass, const wire::MatmulItem& item) {
  auto call = launch::check_matmul(item, pass.conditions.buffers);
  if (!call.ok() || call->count == 0) return call.status();
  const auto found = matmuls_.find(*call);
  GANTRY_TRY(found);
  MatmulCache::Entry& entry = **found;
  std::vector<Wait::Entry>& awaited = pass.executable.wait.awaited;
  if (entry.pending() && (awaited.empty() || awaited.back().pin.get() != &entry))
    awaited.push_back({Pin<Awaitable>(entry)});
  if (entry.pending() || pass.purpose == Purpose::kSpecialize) return {};

  call->choice = entry.choice;
  const auto words = std::bit_cast<device::MatmulWords>(*call);
  static_assert(sizeof words <= sizeof item, "parameters take no more room than their item");
  Plan& plan = pass.plan;
  plan.ops.push_back({.kind = OpKind::kMatmul,
                      .params = {pass.next_params, words.size()},
                      .destination = call->out.address});
  pass.next_params = copy_span(std::span<const std::uint64_t>(words), pass.next_params);
  plan.op_variants.push_back(nullptr);
  ++plan.kernels;
  // The library's nodes in a graph cannot be patched, so all of the call is part of the shape.
  for (const std::uint64_t word : words) plan.shape = fx_hash(plan.shape, word);
  return {};
}

void Planner::count_uses(const Plan& plan, bool ran) {
  if (plan.reused) resolver_.count_hits(plan);
  for (const Plan::Launch& planned : plan.launches) {
    planned.site->counts.launches += ran && planned.op != Plan::kNoOp ? 1 : 0;
    if (planned.resolved != Resolution::kSite) ++planned.site->counts.misses;
  }
}

}  // namespace gantry::worker
