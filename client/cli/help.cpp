#include "client/cli/commands.h"

#include <array>

namespace gantry::cli {
namespace {

struct HelpExample {
  std::string_view command;
  std::string_view line;
};

constexpr auto kHelpExamples = std::to_array<HelpExample>({
    {"", "gantry doctor                 # can this machine launch?"},
    {"", "gantryd &                     # start a daemon"},
    {"", "gantry run job.json           # run kernels on it"},
    {"", "gantry status"},
    {"", "gantry run --help             # a command's own flags"},
    {"status", "gantry status --json"},
    {"status", "gantry --runtime-dir /run/gantry status"},
    {"doctor", "gantry doctor"},
    {"doctor", "gantry doctor --device cuda --json"},
    {"top", "gantry top"},
    {"top", "gantry top --interval 5s --count 1 --json"},
    {"trace", "gantry trace --duration 5s -o trace.json"},
    {"run", "gantry run job.json"},
    {"run", "gantry run job.json --transport grpc --keep-going"},
    {"run", "gantry run job.json --check"},
    {"load", "gantry load job.json --clients 8 --rate 10000 --duration 30s"},
    {"load", "gantry load job.json --sweep --p99 500us --html report.html"},
    {"profile", "gantry profile job.json"},
    {"profile", "gantry profile go.model --size 8 --trace trace.json"},
    {"tune", "gantry tune job.json -o tuned.json"},
    {"tune", "gantry tune description.json --tolerance 0.01 --remeasure --json"},
    {"warm", "gantry warm job.json"},
    {"warm", "gantry warm job.json --target sm_90 --cache-dir cache"},
    {"kernels", "gantry kernels --json"},
    {"explain", "gantry explain scale"},
    {"dump", "gantry dump scale --ptx"},
    {"evict", "gantry evict scale"},
    {"evict", "gantry evict --all"},
    {"reload", "gantry reload scale scale.cu --watch"},
    {"pack", "gantry pack dot.json -o dot.model"},
    {"pack", "gantry pack variants.json -o scale.bundle"},
    {"pack", "gantry pack --show scale.bundle"},
    {"publish", "gantry publish dot dot.model"},
    {"publish", "gantry publish dot dot.model --for uid:1000"},
    {"publish", "gantry publish weights model.safetensors"},
    {"unpublish", "gantry unpublish weights"},
    {"models", "gantry models --json"},
});

}  // namespace

std::string help_footer(std::string_view command) {
  std::string text;
  for (const HelpExample& example : kHelpExamples) {
    if (example.command == command) text.append("  ").append(example.line).append("\n");
  }
  if (!text.empty()) text = "Examples:\n" + text + "\n";
  if (!command.empty()) text += "`gantry --help` has the flags that say where the daemon is.\n";
  return text + "Exit status: 0 on success, 1 on failure, 2 for a wrong command line or job file.";
}

}  // namespace gantry::cli
