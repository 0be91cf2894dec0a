// A figure that was measured several times, with how far it can be trusted.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

namespace gantry::bench {

struct Spread {
  double value = 0;
  double low = 0;
  double high = 0;
  // What the three numbers are.
  std::string meaning{};
};

// The median, the least and the greatest of one or more samples.
inline Spread median_and_range(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t count = samples.size();
  return {std::midpoint(samples[(count - 1) / 2], samples[count / 2]), samples.front(), samples.back(),
          fmt::format("median and range of {}", count)};
}

// The mean of two or more independent samples, and its 95% confidence interval by Student's t.
inline Spread mean_and_interval(const std::vector<double>& samples) {
  // These are for 2 to 10 samples. With more, the last makes the interval a little too wide.
  constexpr std::array kQuantiles{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  const double margin = kQuantiles[std::min(samples.size() - 2, kQuantiles.size() - 1)] *
                        std::sqrt(squares / (count - 1) / count);
  return {mean, mean - margin, mean + margin, fmt::format("mean and 95% interval of {}", samples.size())};
}

}  // namespace gantry::bench
