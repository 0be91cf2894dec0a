#include "server/compile/compile.h"

#include <system_error>

#include "common/errors.h"
#include "common/files.h"
#include "common/module/code.h"
#include "server/compile/choice.h"
#include "server/compile/host/host_compiler.h"
#include "server/compile/module/module_compiler.h"
#include "server/compile/nvrtc/nvrtc_compiler.h"
#include "server/compile/tools/tools.h"
#include "server/compile/unit/diagnostics.h"
#include "server/compile/unit/text.h"
#include "server/compile/unit/unit.h"

namespace gantry::compile {
namespace {

std::string file_of(const v1::KernelDefinition& kernel) {
  if (!kernel.file().empty()) return quotable(kernel.file());
  return quotable(kernel.name().empty() ? kernel.entry() : kernel.name()) + ".cu";
}

// Compilers blame the source for a full disk, and ptxas does not report one at all: it leaves its output cut
// short. Those that delete their output when they fail have left room again, but they say why they failed.
bool ran_out_of_room(std::string_view log, const std::filesystem::path& scratch) {
  for (const int number : {ENOSPC, EDQUOT}) {
    if (log.find(std::generic_category().message(number)) != std::string_view::npos) return true;
  }
  constexpr std::size_t kProbeBytes = 16 << 10;
  return !write_file(scratch / "room", std::string(kProbeBytes, '\0')).ok();
}

Status no_room(std::string_view log, const std::filesystem::path& scratch) {
  return {Code::kResourceExhausted,
          fit_message(fmt::format(
              "the compiler has no room in {}; free some there, or start gantryd with another TMPDIR\n{}",
              scratch.string(), log))};
}

Result<protocol::Image> compile_source(const protocol::CompileRequest& request,
                                       const std::filesystem::path& scratch) {
  auto unit = make_unit(request, scratch);
  if (!unit.ok()) return Status(unit.status().code(), fit_message(unit.status().message()));
  const Status written = unit->headers.write(scratch);
  auto image = written.ok() ? compile_unit(request, *unit) : written;
  if (image.ok()) return image;
  const Status& failure = image.status();
  if (reports_no_memory(failure.message()))
    return Status(Code::kResourceExhausted, std::string(kOutOfMemory));
  if (ran_out_of_room(failure.message(), scratch)) return no_room(failure.message(), scratch);
  return Status(failure.code(), fit_message(explain(failure.message(), *unit, file_of(request.kernel()))));
}

}  // namespace

Result<protocol::Image> compile(const protocol::CompileRequest& request,
                                const std::filesystem::path& scratch) {
  const module::CodeKind kind = module::kind_of(request.kernel().code());
  auto image =
      kind == module::CodeKind::kSource ? compile_source(request, scratch) : compile_module(request, scratch);
  if (image.ok() && image->reads_grid_id())
    image->add_warnings("it reads %gridid, which a graph repeats, so its batches are never replayed");
  if (!image.ok() && Assembler::is_needed_for(kind) && ran_out_of_room(image.status().message(), scratch))
    return no_room(image.status().message(), scratch);
  return image;
}

Result<std::string> compiler_version(std::string_view target) {
  const auto backend = target == kHostTarget ? host_compiler_version() : gpu_compiler_version(target);
  GANTRY_TRY(backend);
  return fmt::format("{}; gantry {} {}", *backend, GANTRY_VERSION, GANTRY_SOURCE_HASH);
}

}  // namespace gantry::compile
