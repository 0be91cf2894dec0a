#include "server/compile/nvrtc/dialect.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "common/errors.h"
#include "server/compile/nvrtc/nvrtc_compiler.h"
#include "server/compile/unit/diagnostics.h"
#include "server/compile/unit/source.h"

namespace gantry::compile {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

// These are the types that libcu++ gives the names under NVRTC, so that it may define them again.
constexpr auto kIntegerTypes = std::to_array<Pair>({{"int8_t", "signed char"},
                                                    {"int16_t", "short"},
                                                    {"int32_t", "int"},
                                                    {"int64_t", "long long"},
                                                    {"uint8_t", "unsigned char"},
                                                    {"uint16_t", "unsigned short"},
                                                    {"uint32_t", "unsigned"},
                                                    {"uint64_t", "unsigned long long"},
                                                    {"intptr_t", "long long"},
                                                    {"uintptr_t", "unsigned long long"},
                                                    {"ushort", "unsigned short"},
                                                    {"uint", "unsigned"},
                                                    {"ulong", "unsigned long"},
                                                    {"ssize_t", "long"}});

// Each pair is a standard header and the file of headers/ that stands in for it. The file is empty if the
// prelude has it all.
constexpr auto kStandIns = std::to_array<Pair>({{"algorithm", "algorithm.h"},
                                                {"assert.h", ""},
                                                {"cassert", ""},
                                                {"cub/cub.cuh", "cub.h"},
                                                {"cfloat", "cfloat.h"},
                                                {"float.h", "cfloat.h"},
                                                {"climits", ""},
                                                {"limits.h", ""},
                                                {"cmath", ""},
                                                {"math.h", ""},
                                                {"cstddef", "cstddef.h"},
                                                {"stddef.h", "cstddef.h"},
                                                {"cstdint", "cstdint.h"},
                                                {"stdint.h", "cstdint.h"},
                                                {"inttypes.h", "cstdint.h"},
                                                {"cinttypes", "cstdint.h"},
                                                {"cstdio", ""},
                                                {"stdio.h", ""},
                                                {"cstdlib", ""},
                                                {"stdlib.h", ""},
                                                {"stdbool.h", ""},
                                                {"initializer_list", ""},
                                                {"cstring", ""},
                                                {"string.h", ""}});

// These headers are libcu++'s, seen through namespace std.
constexpr auto kFromLibcudacxx =
    std::to_array<std::string_view>({"array", "bit", "complex", "concepts", "functional", "limits", "numeric",
                                     "optional", "span", "tuple", "type_traits", "utility"});

std::string_view embedded(std::string_view name) {
  const auto files = nvrtc_header_files();
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  return file == files.end() ? "" : file->text;
}

constexpr auto kHostHeaders = std::to_array<std::string_view>(
    {"chrono", "ctime", "fstream", "iomanip", "iostream", "map", "memory", "random", "sstream", "stdexcept",
     "string", "sys/time.h", "thread", "time.h", "unistd.h", "unordered_map", "vector"});

constexpr std::string_view kChooseNvcc = R"(choose nvcc for this kernel ("compiler": "nvcc"))";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Gives the text in quotes that follows `phrase`, or nothing if the line lacks the phrase.
std::string_view quoted_after(std::string_view line, std::string_view phrase) {
  if (!contains(line, phrase)) return {};
  line.remove_prefix(std::min(line.size(), line.find(phrase) + phrase.size() + 2));
  return line.substr(0, line.find('"'));
}

}  // namespace

std::string note_on(std::string_view log) {
  if (!contains(log, "cannot open source file")) return {};
  return fmt::format("\n{}for a header of the host's, {}\n", kNote, kChooseNvcc);
}

std::string Dialect::prelude() const {
  std::string text = begin_part(kPreludePart);
  for (const auto& [name, type] : kIntegerTypes) {
    if (!own_types.contains(std::string(name))) text += fmt::format("typedef {} {};\n", type, name);
    if (name.ends_with("_t")) text += fmt::format("namespace std {{ typedef {} {}; }}\n", type, name);
  }
  text.append(embedded("builtins.h")).append(embedded("math.h"));
  return drops_restrict ? text + "#define __restrict__\n#define __restrict\n" : text;
}

Status Dialect::learn_from(const std::string& log) {
  // Once unmarked functions count as device code, a launcher of the host's looks like a launch from the
  // device.
  const bool hides_launchers = defaults_to_device;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(' ')) continue;
    if (const auto type = quoted_after(line, "invalid redeclaration of type name"); !type.empty())
      own_types.emplace(type);
    // NVRTC goes on to call a texture reference a variable of the host's.
    if (contains(line, "error: texture is not") || contains(line, "error: surface is not")) return {};
    if (!contains(line, "not allowed in JIT mode") && !(hides_launchers && contains(line, "kernel launch")) &&
        std::ranges::count(kHostHeaders, quoted_after(line, "cannot open source file")) == 0) {
      continue;
    }
    std::string source;
    std::getline(lines, source);
    const bool harmless =
        contains(source, "constexpr") || contains(source, "consteval") || contains(line, "/cuda.h(");
    if (!contains(line, "function without") || !harmless) {
      return invalid(
          "{}: error: {}; {}, remove the code, or mark a function "
          "that kernels call __device__\n{}",
          line.substr(0, line.find("): ") + 1), kHostCode, kChooseNvcc, source);
    }
    defaults_to_device = true;
  }
  return {};
}

Result<std::filesystem::path> write_standard_headers(const Unit& unit) {
  std::filesystem::path standard = unit.scratch / "standard";
  if (mentions(unit, "include")) {
    for (const auto& [name, file] : kStandIns) GANTRY_TRY(write_named_header(standard, name, embedded(file)));
    for (const std::string_view name : kFromLibcudacxx) {
      constexpr std::string_view kText =
          "#include <cuda/std/{}>\nnamespace std {{ using namespace ::cuda::std; }}";
      GANTRY_TRY(write_named_header(standard, name, fmt::format(kText, name)));
    }
  }
  return standard;
}

}  // namespace gantry::compile
