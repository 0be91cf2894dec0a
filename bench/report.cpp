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

void Report::add_ratio(std::string key, std::string_view timing, std::string_view over) {
  add_figure(std::move(key), (*this)[timing].median_us / (*this)[over].median_us,
             fmt::format("{} / {}", timing, over));
}

const Timing& Report::operator[](std::string_view name) const {
  return timings_.at(std::ranges::find(timings_, name, &Timing::name) - timings_.begin());
}

std::string Report::table() const {
  std::string text = fmt::format("Device: {} ({})\n\n", device_.kind, device_.name);
  text += fmt::format("{:<26} {:>11} {:>11} {:>9} {:>8}  {}\n", "Microseconds", "median", "p99", "to issue",
                      "samples", "replayed");
  for (const auto& [name, samples, median, p99, issue, replayed] : timings_) {
    text += fmt::format("{:<26} {:>11.1f} {:>11.1f} {:>9.2f} {:>8}", name, median, p99, issue, samples);
    if (replayed) text += *replayed ? "  yes" : "  no";
    text += '\n';
  }
  text += '\n';
  for (const auto& [key, value, meaning] : figures_)
    text += fmt::format("{:<26} {:>11.3f}  {}\n", key, value, meaning);
  return text;
}

std::string Report::json() const {
  nlohmann::ordered_json report;
  report["device"] = {{"kind", device_.kind}, {"name", device_.name}};
  for (const Figure& figure : figures_) report[figure.key] = figure.value;
  for (const auto& [name, samples, median, p99, issue, replayed] : timings_) {
    auto& time = report["times"][name];
    time = {{"median_us", median}, {"p99_us", p99}, {"issue_us", issue}, {"samples", samples}};
    if (replayed) time["replayed"] = *replayed;
  }
  return report.dump(2) + '\n';
}

}  // namespace gantry::bench
