#include "client/src/findings.h"

#include <cstdio>

#include "common/extents.h"

namespace gantry::detail {
namespace {

void show_failure(const Status& outcome) {
  if (!outcome.ok()) std::fprintf(stderr, "gantry: %s\n", outcome.to_string().c_str());
}

std::vector<ItemProfile> profile_in(const v1::Findings& found) {
  std::vector<ItemProfile> profile;
  for (const v1::ItemProfile& item : found.items()) {
    const bool is_named = std::cmp_less(item.name(), found.names_size());
    profile.push_back(to_item_profile(item, is_named ? found.names(static_cast<int>(item.name())) : ""));
  }
  set_shares(profile);
  return profile;
}

}  // namespace

ItemProfile to_item_profile(const v1::ItemProfile& item, std::string name) {
  return {.index = item.index(),
          .name = std::move(name),
          .start = std::chrono::nanoseconds(item.start_ns()),
          .time = std::chrono::nanoseconds(item.time_ns()),
          .grid = extents_in(item.grid()),
          .block = extents_in(item.block()),
          .shared_bytes = item.shared_bytes(),
          .registers = item.registers(),
          .occupancy = item.occupancy()};
}

void set_shares(std::span<ItemProfile> profile) {
  std::chrono::duration<double, std::nano> total{};
  for (const ItemProfile& item : profile) total += item.time;
  for (ItemProfile& item : profile) item.share = total.count() > 0 ? item.time / total : 0;
}

void Findings::show(const v1::Findings& found, bool reported) const {
  if (reported && !always_shows_) return;
  std::string text = found.printed();
  for (const std::string& warning : found.warnings()) text += "gantry: " + warning + '\n';
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void Findings::show_arrived(const Status& outcome) const {
  if (always_shows_) show_failure(outcome);
}

void Findings::show_unread(const Status& outcome) const {
  if (!always_shows_) show_failure(outcome);
}

void Findings::hand_over(std::uint64_t ticket, BatchReport& report) {
  const auto runs = kept_.extract(ticket);
  if (!runs) return;
  for (const v1::Findings& found : runs.mapped()) report.printed += found.printed();
  const v1::Findings& last = runs.mapped().back();
  report.warnings.assign(last.warnings().begin(), last.warnings().end());
  report.profile = profile_in(last);
}

}  // namespace gantry::detail
