// What the scenarios found: named figures, and the times behind them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/measure.h"
#include "bench/spread.h"
#include "gantry/client.h"

namespace gantry::bench {

class Report {
 public:
  explicit Report(DeviceInfo device) : device_(std::move(device)) {}

  void add_timings(const std::vector<Timing>& timings);
  void add_figure(std::string key, double value, std::string meaning);
  // The spread's ends get the keys KEY_low and KEY_high.
  void add_figure(std::string key, const Spread& spread, std::string_view meaning);
  // The quotient of two timings' medians.
  void add_ratio(std::string key, std::string_view timing, std::string_view over);
  // Something that this machine cannot measure, or that went wrong.
  void add_gap(std::string what, std::string why) { gaps_.emplace_back(std::move(what), std::move(why)); }

  bool has(std::string_view timing) const;
  // The timing must have been added.
  const Timing& operator[](std::string_view name) const;
  // Gives nothing if no figure has the key.
  std::optional<double> figure(std::string_view key) const;

  std::string heading() const;
  // What has been added since the last call, as a table.
  std::string news();
  // One object: "device", a key for each figure, "times" and "not_measured".
  std::string json() const;

 private:
  struct Figure {
    std::string key;
    double value;
    std::string meaning;
    std::optional<Spread> spread{};
  };

  DeviceInfo device_;
  std::vector<Figure> figures_;
  std::vector<Timing> timings_;
  std::vector<std::pair<std::string, std::string>> gaps_;
  std::size_t figures_shown_ = 0, timings_shown_ = 0, gaps_shown_ = 0;
};

}  // namespace gantry::bench
