#include <fmt/format.h>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/src/internals.h"
#include "common/json_text.h"
#include "common/text.h"

namespace gantry::cli {
namespace {

struct Reason {
  std::string_view key;
  std::string_view text;
  std::string_view cure{};
};

Reason reason_for(const v1::Miss& miss) {
  switch (miss.cause()) {
    case v1::MISS_CAUSE_FIRST_LAUNCH:
      return {"first_launch", "the handle's first launch"};
    case v1::MISS_CAUSE_NEW_VALUES:
      return {"new_values", "new values"};
    case v1::MISS_CAUSE_EVICTED:
      return {"evicted", "its variant had been evicted"};
    default:
      return {"unknown", "a cause that this command does not know"};
  }
}

Reason reason_for(const v1::PdlDrop& drop) {
  switch (drop.reason()) {
    case v1::PDL_DROP_REASON_DEVICE_LACKS_PDL:
      return {"device_lacks_pdl", "the device has no PDL", "run on a GPU of sm_90 or later"};
    case v1::PDL_DROP_REASON_NO_KERNEL_BEFORE:
      return {"no_kernel_before", "the item before it is not a kernel of the same batch",
              "put it straight after another launch, or leave the flag off"};
    case v1::PDL_DROP_REASON_KERNEL_NEVER_WAITS:
      return {
          "kernel_never_waits", "the kernel never waits for the one before it",
          "call cudaGridDependencySynchronize() before its first global access, or declare it orders_itself"};
    default:
      return {"unknown", "a reason that this command does not know", "use the daemon's version of gantry"};
  }
}

std::string change_text(const v1::Change& change) {
  const std::string cure = change.override() == 0 ? "a constant: each value is a variant"
                                                  : fmt::format(R"(to stop it: "hints": {{{}: {}}})",
                                                                quote(change.parameter()), change.override());
  return printable(fmt::format("{}: {} → {} ({})", change.parameter(), change.from(), change.to(), cure));
}

std::string as_text(const v1::Explanation& explanation) {
  std::string text = fmt::format("{}: {}", printable(explanation.kernel()),
                                 counted(explanation.total_misses(), "miss", "misses"));
  if (std::cmp_less(explanation.misses_size(), explanation.total_misses()))
    text += fmt::format(", of which the latest {}", explanation.misses_size());
  for (const v1::Miss& miss : explanation.misses()) {
    text += fmt::format(
        "\n  {}{}",
        miss.changes().empty() ? std::string(reason_for(miss).text) : join(miss.changes(), ", ", change_text),
        miss.uncached() ? "" : "; it was loaded already");
  }
  for (const v1::CompilerChoice& choice : explanation.compilers())
    text +=
        fmt::format("\ncompiled by {}, because {}", printable(choice.compiler()), printable(choice.reason()));
  if (!explanation.storm_parameter().empty()) {
    text += fmt::format(
        "\nrecompile storm: '{}' varies most\n  cure: list it as dynamic or override its hint; "
        "with cap_variants it has become dynamic by itself",
        printable(explanation.storm_parameter()));
  }
  for (const v1::PdlDrop& drop : explanation.pdl_drops()) {
    text +=
        fmt::format("\nPDL dropped from {}: {}\n  cure: {}", counted(drop.launches(), "launch", "launches"),
                    reason_for(drop).text, reason_for(drop).cure);
  }
  for (const std::string& warning : explanation.warnings()) text += "\nwarning: " + printable(warning);
  return text;
}

std::string change_json(const v1::Change& change) {
  return fmt::format(R"({{"parameter": {}, "from": {}, "to": {}, "override": {}}})",
                     quote(change.parameter()), quote(change.from()), quote(change.to()),
                     change.override() == 0 ? "null" : std::to_string(change.override()));
}

std::string miss_json(const v1::Miss& miss) {
  return fmt::format(R"({{"cause": "{}", "changes": [{}], "uncached": {}}})", reason_for(miss).key,
                     join(miss.changes(), ", ", change_json), miss.uncached());
}

std::string drop_json(const v1::PdlDrop& drop) {
  return fmt::format(R"({{"reason": "{}", "launches": {}, "cure": {}}})", reason_for(drop).key,
                     drop.launches(), quote(reason_for(drop).cure));
}

std::string compiler_json(const v1::CompilerChoice& choice) {
  return fmt::format(R"({{"compiler": {}, "reason": {}}})", quote(choice.compiler()), quote(choice.reason()));
}

std::string as_json(const v1::Explanation& explanation) {
  const std::string& storm = explanation.storm_parameter();
  const std::string warnings = join(explanation.warnings(), ", ", quote);
  return fmt::format(
      R"({{"kernel": {}, "total_misses": {}, "misses": [{}], "storm_parameter": {}, "pdl_drops": [{}], )"
      R"("compilers": [{}]{}}})",
      quote(explanation.kernel()), explanation.total_misses(), join(explanation.misses(), ", ", miss_json),
      storm.empty() ? "null" : quote(storm), join(explanation.pdl_drops(), ", ", drop_json),
      join(explanation.compilers(), ", ", compiler_json),
      warnings.empty() ? "" : fmt::format(R"(, "warnings": [{}])", warnings));
}

}  // namespace

int explain_command(const ConnectOptions& daemon, const ExplainOptions& options) {
  const auto explanation = detail::explain_kernel(daemon, options.kernel);
  if (!explanation.ok()) return complain(explanation.status());
  return conclude(options.json ? as_json(*explanation) : as_text(*explanation));
}

}  // namespace gantry::cli
