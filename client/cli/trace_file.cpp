#include "client/cli/trace_file.h"

#include <algorithm>
#include <utility>

namespace gantry::cli {
namespace {

// Viewers want the rows' ids to differ across processes.
std::uint64_t row_id(std::uint64_t process, TraceFile::Row row) {
  return (1U << 24) + process * 2 + static_cast<int>(row) - 1;
}

double in_microseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

// A viewer drops a slice that, once rounded, overlaps the next or leaves the one around it.
constexpr std::uint64_t kSliceGap = 2;

}  // namespace

nlohmann::ordered_json describe_item(const ItemProfile& item) {
  nlohmann::ordered_json described{{"index", item.index},
                                   {"name", item.name},
                                   {"time_us", in_microseconds(item.time.count())},
                                   {"share", item.share}};
  if (item.block.x == 0) return described;
  described.update({{"grid", {item.grid.x, item.grid.y, item.grid.z}},
                    {"block", {item.block.x, item.block.y, item.block.z}},
                    {"shared_bytes", item.shared_bytes},
                    {"registers", item.registers},
                    {"occupancy", item.occupancy}});
  return described;
}

void TraceFile::name_process(std::uint64_t process, const std::string& name) {
  put({{"ph", "M"},
       {"name", "process_name"},
       {"pid", process},
       {"tid", process},
       {"args", {{"name", name}}}});
}

void TraceFile::name_row(std::uint64_t process, Row row, const std::string& name) {
  put({{"ph", "M"},
       {"name", "thread_name"},
       {"pid", process},
       {"tid", row_id(process, row)},
       {"args", {{"name", name}}}});
}

void TraceFile::slice(std::uint64_t process, Row row, const std::string& name, std::uint64_t start,
                      std::uint64_t end, const Args& args) {
  Args event{{"ph", "X"},
             {"name", name},
             {"pid", process},
             {"tid", row_id(process, row)},
             {"ts", in_microseconds(start - origin_)},
             {"args", args}};
  if (end == 0) {
    event.update({{"ph", "i"}, {"name", name + " (no end seen)"}});
  } else {
    event["dur"] = in_microseconds(end - std::min(end, start + kSliceGap));
  }
  put(event);
}

void TraceFile::overlapping(std::uint64_t process, const char* name, std::uint64_t start, std::uint64_t end,
                            const Args& args) {
  const Args common{{"cat", name},
                    {"name", end != 0 ? name : std::string(name) + " (no end seen)"},
                    {"pid", process},
                    {"tid", process},
                    {"id2", {{"local", std::to_string(++spans_)}}}};
  Args begin{{"ph", "b"}, {"ts", in_microseconds(start - origin_)}, {"args", args}};
  Args finish{{"ph", "e"}, {"ts", in_microseconds(std::max(start, end) - origin_)}};
  for (Args* event : {&begin, &finish}) {
    event->update(common);
    put(*event);
  }
}

void TraceFile::batch(std::uint64_t process, const std::string& name, std::uint64_t start, std::uint64_t end,
                      const Args& args, std::span<const ItemProfile> items) {
  slice(process, Row::kDevice, name, start, end, args);
  if (end <= start + 2 * kSliceGap) return;
  const std::uint64_t last = end - 2 * kSliceGap;
  std::uint64_t free_from = start;
  for (const ItemProfile& item : items) {
    const std::uint64_t first = std::clamp<std::uint64_t>(item.start.count(), free_from, last);
    free_from = std::min<std::uint64_t>(first + item.time.count(), last);
    slice(process, Row::kDevice, item.name, first, free_from, describe_item(item));
  }
}

void TraceFile::put(const Args& event) {
  text_.append(std::exchange(separator_, ",\n"))
      .append(event.dump(-1, ' ', false, Args::error_handler_t::replace));
}

}  // namespace gantry::cli
