#include "bench/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gantry::bench {

void Report::add_timings(const std::vector<Timing>& timings) {
  timings_.insert(timings_.end(), timings.begin(), timings.end());
}

void Report::add_figure(std::string key, double value, std::string meaning) {
  figures_.push_back({std::move(key), value, std::move(meaning)});
}

void Report::add_figure(std::string key, const Spread& spread, std::string_view meaning) {
  figures_.push_back(
      {std::move(key), spread.value,
       fmt::format("({:.3f} to {:.3f}: {}) {}", spread.low, spread.high, spread.meaning, meaning), spread});
}

void Report::add_ratio(std::string key, std::string_view timing, std::string_view over) {
  add_figure(std::move(key), (*this)[timing].median_us / (*this)[over].median_us,
             fmt::format("{} / {}", timing, over));
}

bool Report::has(std::string_view timing) const {
  return std::ranges::count(timings_, timing, &Timing::name) > 0;
}

const Timing& Report::operator[](std::string_view name) const {
  return timings_.at(std::ranges::find(timings_, name, &Timing::name) - timings_.begin());
}

std::optional<double> Report::figure(std::string_view key) const {
  const auto found = std::ranges::find(figures_, key, &Figure::key);
  return found != figures_.end() ? std::optional(found->value) : std::nullopt;
}

std::string Report::heading() const {
  std::string text = fmt::format("Device: {} ({})\n\n", device_.kind, device_.name);
  text += fmt::format("{:<30} {:>9} {:>9} {:>9} {:>9} {:>9} {:>8}  {}\n", "Microseconds", "median", "p99",
                      "max", "to issue", "launcher", "samples", "replayed");
  return text;
}

std::string Report::news() {
  const auto unshown = [](const auto& all, std::size_t& shown) {
    return std::span(all).subspan(std::exchange(shown, all.size()));
  };
  std::string text;
  for (const Timing& timing : unshown(timings_, timings_shown_)) {
    text +=
        fmt::format("{:<30} {:>9.1f} {:>9.1f} {:>9.1f} {:>9.2f} {:>9} {:>8}", timing.name, timing.median_us,
                    timing.p99_us, timing.max_us, timing.issue_us,
                    timing.launcher_us > 0 ? fmt::format("{:.2f}", timing.launcher_us) : "", timing.samples);
    if (timing.replayed) text += *timing.replayed ? "  yes" : "  no";
    if (timing.load)
      text += fmt::format("  CPUs: daemon {:.3f}, clients {:.3f}", timing.load->daemon_cpus,
                          timing.load->client_cpus);
    if (!timing.way.empty()) text += "  " + timing.way;
    text += '\n';
  }
  for (const Figure& figure : unshown(figures_, figures_shown_))
    text += fmt::format("{:<30} {:>9.3f}  {}\n", figure.key, figure.value, figure.meaning);
  for (const auto& [what, why] : unshown(gaps_, gaps_shown_))
    text += fmt::format("Not measured: {}: {}\n", what, why);
  return text;
}

std::string Report::json() const {
  nlohmann::ordered_json report;
  report["device"] = {{"kind", device_.kind}, {"name", device_.name}};
  for (const Figure& figure : figures_) {
    report[figure.key] = figure.value;
    if (!figure.spread) continue;
    report[figure.key + "_low"] = figure.spread->low;
    report[figure.key + "_high"] = figure.spread->high;
  }
  for (const Timing& timing : timings_) {
    auto& time = report["times"][timing.name];
    time = {{"median_us", timing.median_us},
            {"p99_us", timing.p99_us},
            {"max_us", timing.max_us},
            {"issue_us", timing.issue_us},
            {"samples", timing.samples}};
    if (timing.launcher_us > 0) time["launcher_us"] = timing.launcher_us;
    if (timing.replayed) time["replayed"] = *timing.replayed;
    if (timing.load) {
      time["per_second"] = timing.load->per_second;
      time["daemon_cpus"] = timing.load->daemon_cpus;
      time["client_cpus"] = timing.load->client_cpus;
    }
    if (!timing.way.empty()) time["way"] = timing.way;
  }
  for (const auto& [what, why] : gaps_) report["not_measured"][what] = why;
  return report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace gantry::bench
