#include "client/cli/describe.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <vector>

#include "client/cli/console.h"
#include "common/json_text.h"
#include "common/text.h"

namespace gantry::cli {

std::string format_bytes(std::uint64_t bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const std::size_t unit = (std::bit_width(bytes | 1) - 1) / 10;
  return fmt::format("{:.{}f} {}",
                     static_cast<double>(bytes) / static_cast<double>(std::uint64_t{1} << (10 * unit)),
                     unit == 0 ? 0 : 1, kUnits.at(unit));
}

std::string format_duration(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return fmt::format("{:.1f} ms", seconds * 1e3);
}

std::string describe_use(const v1::DeviceStatus& device) {
  const std::string buffers = format_bytes(device.used_bytes());
  const std::string total = format_bytes(device.device().memory_bytes());
  const std::string memory = device.driver_used_bytes() == 0
                                 ? fmt::format("{} of {}", buffers, total)
                                 : fmt::format("{} in buffers, {} of {} in use", buffers,
                                               format_bytes(device.driver_used_bytes()), total);
  return fmt::format("{}: {}{}, {}", device.device().name(), device.serving() ? "" : "not serving, ",
                     counted(device.clients(), "client", "clients"), memory);
}

std::vector<std::string> device_warnings(const v1::GetStatusResponse& status) {
  std::vector<std::string> lines;
  if (!status.no_gpu().empty())
    lines.push_back("no GPU is usable, so kernels run on the CPU: " + printable(status.no_gpu()));
  for (const v1::DeviceStatus& each : status.devices()) {
    if (!each.problem().empty())
      lines.push_back(fmt::format("GPU {}: {}", each.device().index(), printable(each.problem())));
  }
  return lines;
}

std::string VariantName::text() const {
  std::vector<std::string> words;
  words.reserve(hints.size() + constants.size());
  for (const auto& [name, divisor] : hints) words.push_back(fmt::format("{}:{}", name, divisor));
  for (const auto& [name, value] : constants) words.push_back(fmt::format("{}={}", name, value));
  return printable(fmt::to_string(fmt::join(words, " ")));
}

std::string VariantName::json() const {
  const auto hint = [](const auto& each) { return fmt::format("{}: {}", quote(each.first), each.second); };
  const auto constant = [](const auto& each) { return quote(each.first) + ": " + quote(each.second); };
  return fmt::format(R"("hints": {{{}}}, "constants": {{{}}})", join(hints, ", ", hint),
                     join(constants, ", ", constant));
}

}  // namespace gantry::cli
