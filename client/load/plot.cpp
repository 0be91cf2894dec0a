#include "client/load/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "client/load/units.h"

namespace gantry::load {
namespace {

constexpr double kPlotWidth = 900;
constexpr double kPlotHeight = 340;
constexpr double kLeft = 70;
constexpr double kRight = kPlotWidth - 40;
constexpr double kTop = 36;
constexpr double kBottom = kPlotHeight - 48;

double log_of(Nanoseconds time) { return std::log10(std::max(1.0, static_cast<double>(time.count()))); }

// Logarithms of round times that enclose these two.
std::vector<double> latency_ticks(double low, double high) {
  const std::vector<double> multiples = high - low < 2.5 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0};
  std::vector<double> ticks;
  for (int decade = 0;; ++decade) {
    for (const double multiple : multiples) {
      const double tick = decade + std::log10(multiple);
      if (tick <= low) ticks.clear();
      ticks.push_back(tick);
      if (tick > high) return ticks;
    }
  }
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, text);
}

}  // namespace

std::vector<Plot::Tick> ticks_up_to(double highest) {
  constexpr double kMostSteps = 10;
  highest = std::max(highest, 1e-3);
  double step = std::pow(10, std::floor(std::log10(highest / kMostSteps)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if (highest / step > kMostSteps) step *= factor;
  }
  std::vector<Plot::Tick> ticks;
  for (int i = 0; (i - 1) * step < highest * (1 - 1e-9); ++i)
    ticks.push_back({i * step, format_count(i * step)});
  return ticks;
}

std::string to_svg(const Plot& plot) {
  std::vector<double> logs;
  for (const Plot::Line& line : plot.lines) {
    for (const Plot::Point& point : line.points) logs.push_back(log_of(point.latency));
  }
  if (logs.empty()) return {};
  const std::vector<double> y_ticks = latency_ticks(std::ranges::min(logs), std::ranges::max(logs));
  const auto x_of = [&](double x) {
    return std::lerp(kLeft, kRight,
                     (x - plot.x_ticks.front().x) / (plot.x_ticks.back().x - plot.x_ticks.front().x));
  };
  const auto y_of = [&](double log) {
    return std::lerp(kBottom, kTop, (log - y_ticks.front()) / (y_ticks.back() - y_ticks.front()));
  };

  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Latency by {}">)",
                                kPlotWidth, kPlotHeight, plot.x_label);
  for (const double tick : y_ticks) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y_of(tick), kRight);
    svg +=
        label(kLeft - 8, y_of(tick) + 4, "end", format_time(Nanoseconds(std::llround(std::pow(10, tick)))));
  }
  for (const auto& [x, text] : plot.x_ticks) {
    svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", x_of(x), kTop, kBottom);
    svg += label(x_of(x), kBottom + 18, "middle", text);
  }
  svg += label((kLeft + kRight) / 2, kBottom + 40, "middle", plot.x_label);

  double legend = kLeft;
  for (const Plot::Line& line : plot.lines) {
    if (line.points.empty()) continue;
    std::string path = fmt::format("M{} 16h24", legend);
    svg += label(legend + 30, 20, "start", line.name);
    legend += 100;
    for (const Plot::Point& point : line.points) {
      const double x = x_of(point.x);
      const double y = y_of(log_of(point.latency));
      path += fmt::format("{}{:.1f} {:.1f}", &point == line.points.data() ? 'M' : 'L', x, y);
      if (line.dots || line.points.size() == 1)
        svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}"/>)", x, y, line.color);
    }
    svg += fmt::format(R"(<path fill="none" stroke="{}" stroke-width="2" stroke-linejoin="round"{} d="{}"/>)",
                       line.color, line.dashed ? R"( stroke-dasharray="6 4")" : "", path);
  }
  return svg + "</svg>\n";
}

}  // namespace gantry::load
