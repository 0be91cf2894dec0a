#include "server/compile/nvrtc/nvrtc_compiler.h"

#include "common/errors.h"
#include "server/compile/nvrtc/dialect.h"
#include "server/compile/nvrtc/toolkit.h"
#include "server/compile/ptx/features.h"
#include "server/compile/ptx/pdl.h"
#include "server/compile/ptx/ptx.h"
#include "server/compile/ptx/variables.h"
#include "server/compile/unit/options.h"
#include "server/compile/unit/text.h"

namespace gantry::compile {
namespace {

Status check_target(std::string_view target) {
  if (target.starts_with("sm_") && target.size() > 3 && target.size() < 8 &&
      target.find_first_not_of("0123456789", 3) == std::string_view::npos) {
    return {};
  }
  return invalid("target '{}' is neither 'host' nor an architecture such as 'sm_90'", quotable(target));
}

Result<std::vector<std::string>> options_for(const Unit& unit, const Toolkit& toolkit) {
  auto options = gpu_options(unit.options, unit.target);
  GANTRY_TRY(options);
  const auto standard = write_standard_headers(unit);
  GANTRY_TRY(standard);
  auto folders = unit.headers.first_folders();
  folders.insert(folders.end(),
                 {*standard, toolkit.include, toolkit.include / "cccl", unit.headers.source_folder});
  for (const auto& folder : folders) options->push_back("--include-path=" + (unit.scratch / folder).string());
  return options;
}

}  // namespace

Result<protocol::Image> compile_for_gpu(const Unit& unit) {
  GANTRY_TRY(check_target(unit.target));
  const auto& toolkit = Toolkit::installed();
  GANTRY_TRY(toolkit);
  const auto options = options_for(unit, *toolkit);
  GANTRY_TRY(options);

  Dialect dialect{.drops_restrict = !unit.keep_restrict && may_wait(unit)};
  const auto run = [&](const std::string& appendix) {
    std::vector<std::string> words = *options;
    if (dialect.defaults_to_device) words.emplace_back("--device-as-default-execution-space");
    return toolkit->compile(dialect.prelude() + unit.source + appendix, unit.address, words,
                            unit.scratch / unit.headers.source_folder);
  };
  auto output = run("");
  while (output.ok() && !output->ok) {
    const Dialect before = dialect;
    GANTRY_TRY(dialect.learn_from(output->log));
    if (dialect == before) return invalid("{}{}", output->log, note_on(output->log));
    output = run("");
  }
  GANTRY_TRY(output);

  // The optimizer may move a __restrict__ load above the wait before there is any PTX to edit. A kernel that
  // only shares a file with one that waits keeps its __restrict__.
  const bool must_drop = !unit.keep_restrict && Ptx(output->ptx).waits(output->symbol);
  if (must_drop != dialect.drops_restrict && (must_drop || mentions(unit, "__restrict"))) {
    dialect.drops_restrict = must_drop;
    output = run("");
    GANTRY_TRY(output);
    if (!output->ok) return invalid("{}", output->log);
  }

  const Probe probe = [&](const std::string& text) -> Result<std::string> {
    auto answer = run(text);
    GANTRY_TRY(answer);
    return std::move(answer->log);
  };
  GANTRY_TRY(set_variables(output->ptx, unit.variables));
  const Ptx ptx(output->ptx);
  GANTRY_TRY(refuse_missing_features(ptx, output->symbol));
  GANTRY_TRY(refuse_mutable_variables(ptx, output->symbol, unit, probe));
  protocol::Image image;
  image.set_symbol(output->symbol);
  image.set_source(dialect.prelude() + unit.source);
  image.set_ptx(output->ptx);
  const bool edited =
      finish_ptx(image, unit.target, {unit.insert_wait, unit.keep_restrict}) || !unit.variables.empty();
  auto cubin = edited ? toolkit->assemble(image.ptx(), *options) : Result<std::string>(output->cubin);
  GANTRY_TRY(cubin);
  image.set_code(std::move(*cubin));
  return image;
}

Result<std::string> gpu_compiler_version(std::string_view target) {
  GANTRY_TRY(check_target(target));
  const auto& toolkit = Toolkit::installed();
  GANTRY_TRY(toolkit);
  return toolkit->version();
}

Result<std::vector<std::filesystem::path>> gpu_compiler_folders() {
  const auto& toolkit = Toolkit::installed();
  GANTRY_TRY(toolkit);
  return std::vector{toolkit->library.parent_path(), toolkit->include};
}

}  // namespace gantry::compile
