// Writes the Trace Event Format, the JSON that Perfetto and chrome://tracing open.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "gantry/launch.h"

namespace gantry::cli {

// A trace while it is written. `gantry trace` or `gantry profile` owns it, and uses it from one thread. Times
// are in nanoseconds, and an end of 0 is one that was not seen.
class TraceFile {
 public:
  using Args = nlohmann::ordered_json;
  // A process's two rows. What can overlap, such as queued batches, gets rows from the viewer.
  enum class Row : std::uint8_t { kWorker = 1, kDevice = 2 };

  // The file's times count from `origin`.
  explicit TraceFile(std::uint64_t origin) : origin_(origin) {}

  void name_process(std::uint64_t process, const std::string& name);
  void name_row(std::uint64_t process, Row row, const std::string& name);
  // The slices of one row may lie inside each other, and must not otherwise overlap.
  void slice(std::uint64_t process, Row row, const std::string& name, std::uint64_t start, std::uint64_t end,
             const Args& args);
  void overlapping(std::uint64_t process, const char* name, std::uint64_t start, std::uint64_t end,
                   const Args& args);
  // Adds a batch's slice to the device's row, and inside it one for each profiled item. The items' starts are
  // on the same clock as the batch's. Any part of an item that lies outside the batch is cut off.
  void batch(std::uint64_t process, const std::string& name, std::uint64_t start, std::uint64_t end,
             const Args& args, std::span<const ItemProfile> items);

  std::string finish() && { return std::move(text_) + "\n]}\n"; }

 private:
  void put(const Args& event);

  std::uint64_t origin_;
  std::uint64_t spans_ = 0;
  std::string text_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
  std::string_view separator_ = "\n";
};

// Gives an item's index, time, share and use of the device, for a slice or for `gantry profile --json`.
nlohmann::ordered_json describe_item(const ItemProfile& item);

}  // namespace gantry::cli
