#include "server/loop/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

#include "common/text.h"

namespace gantry::log {

void write(Level level, std::string_view text) {
  static const auto logger = spdlog::stderr_logger_mt("gantryd");
  static constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  logger->log(kLevels.at(static_cast<std::size_t>(level)), printable(text));
}

}  // namespace gantry::log
