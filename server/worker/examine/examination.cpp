#include "server/worker/examine/examination.h"

#include <numeric>

#include "common/extents.h"
#include "common/text.h"

namespace gantry::worker {
namespace {

constexpr int kMostWarnings = 16;
constexpr std::size_t kLongestName = 200;

void warn_of_empty_grids(std::span<const ItemFacts> items, v1::Findings& findings) {
  std::size_t more = 0;
  for (const ItemFacts& item : items) {
    if (!item.is_empty_launch()) continue;
    if (findings.warnings_size() == kMostWarnings) {
      ++more;
    } else {
      findings.add_warnings(fmt::format("{} has the empty grid {}, so it runs nothing",
                                        shorten(item.label(), kLongestName), device::to_string(item.grid)));
    }
  }
  if (more > 0) findings.add_warnings(fmt::format("{} more launches have an empty grid", more));
}

void describe_resources(const device::Op& launch, v1::ItemProfile& profile) {
  const device::ModuleFacts& facts = launch.module->facts();
  set_extents(launch.geometry.grid, *profile.mutable_grid());
  set_extents(launch.geometry.block, *profile.mutable_block());
  profile.set_shared_bytes(facts.static_shared_bytes + launch.geometry.shared_bytes);
  profile.set_registers(facts.registers);
  profile.set_occupancy(static_cast<float>(launch.module->occupancy(launch.geometry)));
}

}  // namespace

Examination::Examination(const Plan& plan, std::vector<ItemFacts> items, Options options)
    : items_(std::move(items)),
      options_(std::move(options)),
      ops_(plan.ops),
      first_ops_(plan.first_ops),
      as_graph_(!plan.no_replay) {
  GANTRY_CHECK(items_.size() == first_ops_.size());
  first_ops_.push_back(ops_.size());
  for (device::Op& op : ops_) op.attributes.pdl = false;
  if (options_.guard || options_.profile) warn_of_empty_grids(items_, findings_);
}

std::span<const device::Op> Examination::ops_of(std::size_t item) const {
  return std::span(ops_).subspan(first_ops_[item], first_ops_[item + 1] - first_ops_[item]);
}

std::optional<std::size_t> Examination::running_item() const {
  const std::size_t item = running_.load();
  return item < items_.size() ? std::optional(item) : std::nullopt;
}

Status Examination::run(device::Stream& stream) {
  GANTRY_TRY(stream.wait());
  if (options_.guard) GANTRY_TRY(options_.guard->start(options_.buffers, items_));
  if (!options_.one_at_a_time) GANTRY_TRY(run_ops(stream, ops_));
  for (std::size_t i = 0; options_.one_at_a_time && i < items_.size(); ++i) GANTRY_TRY(run_item(stream, i));
  if (options_.profile) write_profile();
  return {};
}

Status Examination::run_ops(device::Stream& stream, std::span<const device::Op> ops) {
  if (options_.profile) {
    const auto times = stream.run_timed(ops, as_graph_);
    ended_ = Clock::now();
    GANTRY_TRY(times);
    times_.insert(times_.end(), times->begin(), times->end());
    return {};
  }
  for (const device::Op& op : ops) GANTRY_TRY(stream.run(op));
  return stream.wait();
}

Status Examination::run_item(device::Stream& stream, std::size_t index) {
  const ItemFacts& item = items_[index];
  if (ops_of(index).empty()) return {};
  running_ = index;
  options_.on_item(item);
  GANTRY_TRY(within(item.label(), run_ops(stream, ops_of(index))));
  if (!options_.guard) return {};
  const auto fault = options_.guard->check(item);
  GANTRY_TRY(fault);
  if (fault->empty()) return {};
  return error(Code::kAborted, "{} {}{}", item.label(), *fault,
               index + 1 < items_.size() ? "; the items after it did not run" : "");
}

void Examination::write_profile() {
  std::map<std::string_view, std::uint32_t> names;
  std::chrono::nanoseconds start{};
  for (std::size_t i = 0; i < items_.size(); ++i) {
    const auto [name, is_new] = names.try_emplace(shorten(items_[i].name, kLongestName), names.size());
    if (is_new) findings_.add_names(std::string(name->first));
    const auto time = std::reduce(times_.begin() + first_ops_[i], times_.begin() + first_ops_[i + 1]);
    v1::ItemProfile& profile = *findings_.add_items();
    profile.set_index(i);
    profile.set_name(name->second);
    profile.set_start_ns(start.count());
    profile.set_time_ns(time.count());
    if (items_[i].program && !ops_of(i).empty()) describe_resources(ops_of(i).front(), profile);
    start += time;
  }
}

std::string encode_within(v1::Findings findings, std::size_t bytes) {
  if (findings.ByteSizeLong() > bytes)
    findings.add_warnings(
        "the end of the profile or of the printed text is left out, since the report is too large");
  while (findings.ByteSizeLong() > bytes && (findings.printed().size() > 1 || !findings.items().empty())) {
    findings.mutable_printed()->resize(findings.printed().size() / 2);
    const int kept = findings.items_size() * 7 / 8;
    findings.mutable_items()->DeleteSubrange(kept, findings.items_size() - kept);
    // The names are in the order of their first use.
    int names = 0;
    for (const v1::ItemProfile& item : findings.items())
      names = std::max(names, static_cast<int>(item.name()) + 1);
    findings.mutable_names()->DeleteSubrange(names, findings.names_size() - names);
  }
  return findings.SerializeAsString();
}

}  // namespace gantry::worker
