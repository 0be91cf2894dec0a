#include "server/compile/ptx/features.h"

#include <algorithm>
#include <array>

#include "server/compile/unit/refusals.h"

namespace gantry::compile {
namespace {

bool uses_texture(const Ptx::Statement& statement) {
  constexpr auto kOpcodes =
      std::to_array<std::string_view>({"tex", "tld4", "txq", "suld", "sust", "sured", "suq"});
  return !statement.empty() &&
         std::ranges::count(kOpcodes, statement[0].substr(0, statement[0].find('.'))) != 0;
}

bool calls_runtime(const Ptx::Statement& statement) {
  return std::ranges::any_of(statement, [](std::string_view token) {
    return token.starts_with("__cudaCDP") || token == "cudaLaunchDevice" || token == "cudaLaunchDeviceV2";
  });
}

}  // namespace

Status refuse_missing_features(const Ptx& ptx, std::string_view entry) {
  if (ptx.reaches(entry, uses_texture)) return refuse_textures();
  return ptx.reaches(entry, calls_runtime) ? refuse_device_launch() : Status();
}

}  // namespace gantry::compile
