#include "client/load/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/errors.h"

namespace gantry::load {

Result<Nanoseconds> parse_time(std::string_view text, bool bare_seconds) {
  using Unit = std::pair<std::string_view, double>;
  constexpr auto kUnits = std::to_array<Unit>({{"ns", 1},
                                               {"us", 1e3},
                                               {"µs", 1e3},
                                               {"ms", 1e6},
                                               {"s", 1e9},
                                               {"m", 60e9},
                                               {"min", 60e9},
                                               {"h", 3600e9}});
  constexpr double kWeek = 7 * 24 * 3600e9;
  double number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  std::string_view name(end, text.end());
  if (name.starts_with(' ')) name.remove_prefix(1);
  if (name.empty() && bare_seconds) name = "s";
  const auto* unit = std::ranges::find(kUnits, name, &Unit::first);
  if (problem != std::errc() || unit == kUnits.end() || std::isnan(number) || number < 0)
    return invalid("'{}' is not a time such as 250us, 1.5ms, 10s or 2m", text);
  if (number * unit->second > kWeek) return invalid("'{}' is more than a week", text);
  return Nanoseconds(std::llround(number * unit->second));
}

std::string format_time(Nanoseconds time) {
  auto number = static_cast<double>(time.count());
  for (const char* unit : {"ns", "us", "ms", "s"}) {
    if (number < 999.5) return fmt::format("{:.3g} {}", number, unit);
    number /= 1000;
  }
  return format_count(in_seconds(time)) + " s";
}

std::string format_count(double count) {
  if (count < 100) return fmt::format("{:.3g}", count);
  std::string digits = fmt::format("{:.0f}", count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

}  // namespace gantry::load
