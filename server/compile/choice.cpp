#include "server/compile/choice.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <optional>

#include "common/errors.h"
#include "server/compile/compile.h"
#include "server/compile/host/host_compiler.h"
#include "server/compile/nvcc/nvcc_compiler.h"
#include "server/compile/nvrtc/nvrtc_compiler.h"
#include "server/compile/unit/diagnostics.h"
#include "server/compile/unit/source.h"
#include "server/compile/unit/text.h"

namespace gantry::compile {
namespace {

using Compiled = Result<protocol::Image>;
using Backend = std::function<Compiled(const Unit&)>;

bool holds_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// Gives nothing unless a compiler has refused a line of the text.
std::optional<Diagnostic> first_error(const Compiled& compiled) {
  if (compiled.status().code() != Code::kInvalidArgument) return std::nullopt;
  const std::vector<Diagnostic> errors = errors_in(compiled.status().message());
  return errors.empty() ? std::nullopt : std::optional(errors.front());
}

// Most entries are not overloaded, so the text that chooses an overload is added only when a compiler asks.
Compiled with_overloads(const Backend& backend, Unit& unit) {
  Compiled compiled = backend(unit);
  const auto error = first_error(compiled);
  if (!error || error->file != kEntryPart || !holds_any(error->message, {"overloaded"}) || unit.is_overloaded)
    return compiled;
  choose_overload(unit);
  return backend(unit);
}

// C++20 adds keywords and names, reverses comparisons, drops members of the library, and narrows aggregates.
bool may_come_from_cxx20(const Diagnostic& error, const Unit& unit) {
  if (holds_any(error.message,
                {"ambiguous", "more than one", "already", "redeclar", "conflict", "char8_t", "constructor",
                 "no matching function", "no member", "no type named", "std::"}))
    return true;
  return holds_any(line_of(unit, error.file, error.line),
                   {"concept", "requires", "consteval", "constinit", "char8_t", "co_await", "co_return",
                    "co_yield", "lerp", "midpoint"});
}

// Adds a note to a failure that C++17 does not have.
Compiled with_cxx20_blamed(const Backend& backend, Unit& unit, Compiled compiled) {
  const auto error = first_error(compiled);
  if (!error || is_cxx17(unit) || !may_come_from_cxx20(*error, unit)) return compiled;
  unit.options.emplace_back(kCxx17);
  const Compiled older = with_overloads(backend, unit);
  const auto other = first_error(older);
  // A wrong declaration is found only after the whole source has been taken.
  if (other ? !other->is_generated() || error->is_generated()
            : !older.ok() && older.status().code() != Code::kInvalidArgument)
    return compiled;
  return invalid("{}\n{}this fails only as C++20, which is Gantry's default; give the kernel the option {}\n",
                 compiled.status().message(), kNote, "-std=c++17");
}

Compiled compile_with(const Backend& backend, Unit& unit) {
  return with_cxx20_blamed(backend, unit, with_overloads(backend, unit));
}

// Whether the C library or CUDA's runtime may declare a name that NVRTC lacks. Device code can use their
// types and macros, but hardly any function that NVRTC does not have.
bool may_be_a_system_name(std::string_view name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  constexpr std::string_view kLowerCase = "abcdefghijklmnopqrstuvwxyz";
  return name.find_first_of(kLowerCase) == std::string_view::npos || name.ends_with("_t") ||
         std::ranges::any_of(std::initializer_list<std::string_view>{"_", "cu", "CU", "make_", "M_", "PRI",
                                                                     "u_", "tex", "surf", "atomic", "is"},
                             starts) ||
         std::ranges::count(std::initializer_list<std::string_view>{"alloca", "typeof", "offsetof", "va_list",
                                                                    "signbit", "fpclassify", "timespec"},
                            name) != 0;
}

// Whether nvcc would refuse the same line, so that asking it would only make the user wait.
bool is_plain_mistake(const Diagnostic& error, const Unit& unit) {
  for (const char* macro : {"__CUDACC_RTC__", "__NVCC__", "__GNUC__", "__linux", "__x86_64__", "__aarch64__",
                            "CUDART_VERSION", "namespace std"}) {
    if (mentions(unit, macro)) return false;
  }
  if (is_about_missing_feature(error)) return true;
  // Among the declaration's checks, only a struct's size can depend on the compiler, and it seldom does.
  if (error.file == kChecksPart || error.file == kEndPart || error.file == kVariablesPart) return true;
  constexpr std::string_view kUndefined = "identifier \"";
  const std::string_view message = error.message;
  const std::string_view line = line_of(unit, error.file, error.line);
  if (std::ranges::any_of(error.text, [](unsigned char byte) { return byte > 0x7f; })) return false;
  if (message.starts_with(kUndefined) && message.ends_with("is undefined")) {
    const std::string_view name = message.substr(kUndefined.size(), message.rfind('"') - kUndefined.size());
    // A function that is also the host's may name any function of the C library.
    return error.file == kEntryPart ||
           (!line.empty() && !may_be_a_system_name(name) && !mentions(unit, "__host__"));
  }
  return !line.empty() && message == "expected a \";\"" && !holds_any(line, {"CU", "__attribute", "__ext"});
}

std::string why_not_nvrtc(const Diagnostic& error) {
  const std::string place = error.file == kUserPart ? fmt::format("line {}", error.line)
                            : error.is_generated()  ? "the declaration"
                                                    : fmt::format("line {} of {}", error.line, error.file);
  return quotable(error.message.starts_with(kHostCode)
                      ? fmt::format("{} is host code, which NVRTC does not take", place)
                      : fmt::format("NVRTC refuses {}: {}", place, error.message));
}

Compiled chosen(Compiled compiled, const char* compiler, const std::string& reason) {
  if (!compiled.ok()) return compiled;
  compiled->mutable_choice()->set_compiler(compiler);
  compiled->mutable_choice()->set_reason(reason);
  return compiled;
}

// The file was written for plain nvcc, where a header beside the source never hides one of the system's.
Compiled nvcc_in_place_of_nvrtc(const Unit& unit) {
  return compile_with_nvcc(unit, unit.headers.include_folders);
}

Compiled nvcc_by_request(const Unit& unit) { return compile_with_nvcc(unit, unit.headers.first_folders()); }

// Whether nvcc refuses the same line as NVRTC, or stops earlier at a name that NVRTC has without #include.
bool is_nvrtcs_to_report(const Diagnostic& error, const Status& from_nvcc) {
  return std::ranges::any_of(errors_in(from_nvcc.message()), [&](const Diagnostic& other) {
    if (other.file != error.file || error.message.starts_with(kHostCode)) return false;
    return other.line == error.line ? other.message == error.message
                                    : other.line < error.line && other.message.ends_with("is undefined");
  });
}

Compiled with_either(Unit& unit) {
  Compiled by_nvrtc = with_overloads(compile_for_gpu, unit);
  const auto error = first_error(by_nvrtc);
  if (!error) return chosen(std::move(by_nvrtc), "NVRTC", "the kernel names no compiler, and NVRTC takes it");
  if (is_plain_mistake(*error, unit)) return with_cxx20_blamed(compile_for_gpu, unit, std::move(by_nvrtc));
  if (!has_nvcc()) {
    return invalid("{}\n{}nvcc takes some files that NVRTC does not, and gantryd has none; {}\n",
                   with_cxx20_blamed(compile_for_gpu, unit, std::move(by_nvrtc)).status().message(), kNote,
                   "start it with nvcc in PATH or CUDA_HOME, and g++ as `c++`");
  }
  Compiled by_nvcc = with_overloads(nvcc_in_place_of_nvrtc, unit);
  if (by_nvcc.ok()) return chosen(std::move(by_nvcc), "nvcc", why_not_nvrtc(*error));
  return is_nvrtcs_to_report(*error, by_nvcc.status())
             ? with_cxx20_blamed(compile_for_gpu, unit, std::move(by_nvrtc))
             : with_cxx20_blamed(nvcc_in_place_of_nvrtc, unit, std::move(by_nvcc));
}

}  // namespace

Compiled compile_unit(const protocol::CompileRequest& request, Unit& unit) {
  constexpr const char* kAsked = "the kernel asks for it";
  if (unit.target == kHostTarget)
    return chosen(compile_with(compile_for_host, unit), "g++", "the device is the CPU");
  if (request.kernel().compiler() == v1::COMPILER_NVCC)
    return chosen(compile_with(nvcc_by_request, unit), "nvcc", kAsked);
  if (request.kernel().compiler() == v1::COMPILER_NVRTC)
    return chosen(compile_with(compile_for_gpu, unit), "NVRTC", kAsked);
  if (request.nvcc_reason().empty() || !has_nvcc()) return with_either(unit);
  return chosen(compile_with(nvcc_in_place_of_nvrtc, unit), "nvcc", request.nvcc_reason());
}

}  // namespace gantry::compile
