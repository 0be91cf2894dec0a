// gantry publish and gantry unpublish.
#include <nlohmann/json.hpp>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "common/errors.h"

namespace gantry::cli {

int publish_command(const ConnectOptions& daemon, const PublishOptions& options) {
  auto client = connect(daemon);
  if (!client.ok()) return complain(client.status());
  const auto generation = client->publish(options.name, options.file);
  if (!generation.ok()) return complain(generation.status());
  return conclude(options.json
                      ? nlohmann::ordered_json{{"name", options.name}, {"generation", *generation}}.dump()
                      : fmt::format("{} is at generation {}", options.name, *generation));
}

int unpublish_command(const ConnectOptions& daemon, const std::string& name) {
  auto client = connect(daemon);
  const Status status = client.ok() ? client->unpublish(name) : client.status();
  return status.ok() ? kExitOk : complain(status);
}

}  // namespace gantry::cli
