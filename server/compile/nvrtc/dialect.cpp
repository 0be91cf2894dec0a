#include "server/compile/nvrtc/dialect.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "common/errors.h"
#include "server/compile/nvrtc/environment.h"

namespace gantry::compile {
namespace {

constexpr auto kHostHeaders = std::to_array<std::string_view>(
    {"chrono", "ctime", "fstream", "iomanip", "iostream", "map", "memory", "random", "sstream", "stdexcept",
     "string", "sys/time.h", "thread", "time.h", "unistd.h", "unordered_map", "vector"});

constexpr std::string_view kChooseNvcc = R"(choose nvcc for this kernel ("compiler": "nvcc"))";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The text in quotes that follows `phrase`; empty if the line lacks it.
std::string_view quoted_after(std::string_view line, std::string_view phrase) {
  if (!contains(line, phrase)) return {};
  line.remove_prefix(std::min(line.size(), line.find(phrase) + phrase.size() + 2));
  return line.substr(0, line.find('"'));
}

}  // namespace

std::string note_on(std::string_view log) {
  if (!contains(log, "cannot open source file")) return {};
  return fmt::format(
      "\nnote: a header of your own belongs beside a `source` file that includes it with quotes, or in "
      "`headers`; for "
      "one of the host's, {}\n",
      kChooseNvcc);
}

std::string Dialect::prelude() const {
  return nvrtc_prelude(own_types) + (drops_restrict ? "#define __restrict__\n#define __restrict\n" : "");
}

Status Dialect::learn_from(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(' ')) continue;
    if (const auto type = quoted_after(line, "invalid redeclaration of type name"); !type.empty())
      own_types.emplace(type);
    if (!contains(line, "not allowed in JIT mode") &&
        std::ranges::count(kHostHeaders, quoted_after(line, "cannot open source file")) == 0) {
      continue;
    }
    std::string source;
    std::getline(lines, source);
    const bool harmless =
        contains(source, "constexpr") || contains(source, "consteval") || contains(line, "/cuda.h(");
    if (!contains(line, "function without") || !harmless) {
      return invalid(
          "{}: error: this is host code, which NVRTC does not take; {}, remove the code, or mark a function "
          "that kernels call __device__\n{}",
          line.substr(0, line.find("): ") + 1), kChooseNvcc, source);
    }
    defaults_to_device = true;
  }
  return {};
}

}  // namespace gantry::compile
