// `gantry kernels`, `gantry dump` and `gantry evict`.
#include <fmt/format.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/describe.h"
#include "client/src/internals.h"
#include "common/json_text.h"
#include "common/text.h"

namespace gantry::cli {
namespace {

VariantName name_of(const v1::VariantInfo& variant) {
  return {{variant.hints().begin(), variant.hints().end()},
          {variant.constants().begin(), variant.constants().end()}};
}

std::string kernel_text(const v1::KernelInfo& kernel) {
  std::string text = printable(fmt::format("{}({})", kernel.name(), fmt::join(kernel.params(), ", ")));
  if (kernel.variants().empty()) return text + "\n  no variants in memory";
  constexpr std::string_view kColumns = "\n  {:<12}{:>12}{:>12}{:>11}{:>9}  {}";
  text += fmt::format(kColumns, "variant", "hits", "compile", "registers", "shared", "hints and constants");
  for (const v1::VariantInfo& variant : kernel.variants()) {
    text += fmt::format(kColumns, printable(variant.id()), variant.hits(),
                        fmt::format("{:.0f} ms", variant.compile_seconds() * 1e3), variant.registers(),
                        variant.static_shared_bytes(), name_of(variant).text());
  }
  return text;
}

std::string variant_json(const v1::VariantInfo& variant) {
  return fmt::format(
      R"({{"id": {}, {}, "hits": {}, "compile_seconds": {}, "registers": {}, "static_shared_bytes": {}}})",
      quote(variant.id()), name_of(variant).json(), variant.hits(), variant.compile_seconds(),
      variant.registers(), variant.static_shared_bytes());
}

std::string kernel_json(const v1::KernelInfo& kernel) {
  return fmt::format(R"({{"name": {}, "entry": {}, "params": [{}], "variants": [{}]}})", quote(kernel.name()),
                     quote(kernel.entry()), join(kernel.params(), ", ", quote),
                     join(kernel.variants(), ", ", variant_json));
}

}  // namespace

int kernels_command(const ConnectOptions& daemon, bool json) {
  const auto list = detail::list_kernels(daemon);
  if (!list.ok()) return complain(list.status());
  if (json) {
    return conclude(fmt::format(R"({{"kernels": [{}]}})", join(list->kernels(), ", ", kernel_json)));
  }
  return conclude(list->kernels().empty() ? "no kernels" : join(list->kernels(), "\n\n", kernel_text));
}

int dump_command(const ConnectOptions& daemon, const DumpOptions& options) {
  const auto dump = detail::dump_variant(daemon, options.kernel, options.variant);
  if (!dump.ok()) return complain(dump.status());
  if (options.ptx && dump->ptx().empty())
    return complain({Code::kFailedPrecondition,
                     "there is no PTX on the host device, or for a cubin, a fatbin or Tile IR"});
  if (!options.ptx && dump->source().empty())
    return complain({Code::kFailedPrecondition, "a compiled module has no source; try --ptx"});
  const std::string& text = options.ptx ? dump->ptx() : dump->source();
  if (options.json) {
    return conclude(fmt::format(R"({{"id": {}, {}, "{}": {}}})", quote(dump->variant().id()),
                                name_of(dump->variant()).json(), options.ptx ? "ptx" : "source",
                                quote(text)));
  }
  return conclude(isatty(STDOUT_FILENO) != 0 ? printable_lines(text) : text);
}

int evict_command(const ConnectOptions& daemon, const EvictOptions& options) {
  const auto change =
      options.all ? detail::clear_cache(daemon) : detail::evict_by_name(daemon, options.kernel);
  if (!change.ok()) return complain(change.status());
  if (options.json)
    return conclude(fmt::format(R"({{"evicted": {}, "epoch": {}}})", change->evicted(), change->epoch()));
  return conclude(fmt::format("evicted {}", counted(change->evicted(), "variant", "variants")));
}

}  // namespace gantry::cli
