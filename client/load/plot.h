// Draws latencies, on a logarithmic scale, against anything else. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "client/load/plan.h"

namespace gantry::load {

struct Plot {
  struct Point {
    double x;
    Nanoseconds latency;
  };
  struct Line {
    std::string name{};
    std::string color{};
    std::vector<Point> points{};
    bool dots = false;
    bool dashed = false;
  };
  struct Tick {
    double x;
    std::string label;
  };

  std::string x_label{};
  // At least two, rising. The first and the last end the axis.
  std::vector<Tick> x_ticks{};
  std::vector<Line> lines{};
};

// Round numbers from 0 to at least `highest`.
std::vector<Plot::Tick> ticks_up_to(double highest);

// Its texts must need no escaping. Empty if no line has a point.
std::string to_svg(const Plot& plot);

}  // namespace gantry::load
