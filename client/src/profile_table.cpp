// A batch's profile as a table for people to read.
#include <algorithm>
#include <array>

#include "common/text.h"
#include "gantry/launch.h"

namespace gantry {
namespace {

// Leaves out the last extents if they are 1: "64", "64x2".
std::string extents_text(Dim3 extents) {
  if (extents.z != 1) return fmt::format("{}x{}x{}", extents.x, extents.y, extents.z);
  return extents.y != 1 ? fmt::format("{}x{}", extents.x, extents.y) : std::to_string(extents.x);
}

std::string microseconds_text(std::chrono::nanoseconds time) {
  return fmt::format("{:.2f} us", std::chrono::duration<double, std::micro>(time).count());
}

}  // namespace

std::string to_string(std::span<const ItemProfile> profile) {
  if (profile.empty()) return "";
  using Row = std::array<std::string, 9>;
  constexpr std::size_t kNameColumn = 1;
  std::vector<Row> rows{
      {"ITEM", "NAME", "TIME", "SHARE", "GRID", "BLOCK", "SHARED", "REGISTERS", "OCCUPANCY"}};
  std::chrono::nanoseconds total{};
  for (const ItemProfile& item : profile) {
    total += item.time;
    const bool is_launch = item.block.x != 0;
    const bool on_gpu = item.registers != 0;
    rows.push_back({std::to_string(item.index), printable(item.name), microseconds_text(item.time),
                    fmt::format("{:.1f}%", 100 * item.share), is_launch ? extents_text(item.grid) : "-",
                    is_launch ? extents_text(item.block) : "-",
                    is_launch ? std::to_string(item.shared_bytes) : "-",
                    on_gpu ? std::to_string(item.registers) : "-",
                    on_gpu ? fmt::format("{:.0f}%", 100 * item.occupancy) : "-"});
  }
  rows.push_back({"", "total", microseconds_text(total)});

  std::array<std::size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      table += i == kNameColumn ? fmt::format("{:<{}}  ", row[i], widths[i])
                                : fmt::format("{:>{}}  ", row[i], widths[i]);
    table.resize(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

}  // namespace gantry
