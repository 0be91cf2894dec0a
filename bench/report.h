// What the scenarios found: named figures, and the times behind them.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/measure.h"
#include "gantry/client.h"

namespace gantry::bench {

class Report {
 public:
  explicit Report(DeviceInfo device) : device_(std::move(device)) {}

  void add_timings(const std::vector<Timing>& timings);
  void add_figure(std::string key, double value, std::string meaning);
  // The quotient of two timings' medians.
  void add_ratio(std::string key, std::string_view timing, std::string_view over);

  // The timing must have been added.
  const Timing& operator[](std::string_view name) const;

  std::string table() const;
  // One object: "device", a key for each figure, and "times".
  std::string json() const;

 private:
  struct Figure {
    std::string key;
    double value;
    std::string meaning;
  };

  DeviceInfo device_;
  std::vector<Figure> figures_;
  std::vector<Timing> timings_;
};

}  // namespace gantry::bench
