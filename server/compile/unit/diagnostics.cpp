#include "server/compile/unit/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <optional>
#include <regex>
#include <sstream>
#include <vector>

#include "common/text.h"
#include "server/compile/unit/refusals.h"
#include "server/compile/unit/source.h"

namespace gantry::compile {
namespace {

// Lines are cut to this length, because std::regex recurses for each character.
constexpr std::size_t kMaxLineBytes = 1000;
constexpr std::size_t kMaxLogBytes = 256 << 10;

std::vector<Diagnostic> parse(std::string_view log) {
  const std::regex error(R"((.+?)[(:](\d{1,9})(?:\)|:\d+)?: (?:catastrophic |fatal )?error[^:]*: (.*))");
  const std::regex summary(
      R"(\d+ (catastrophic )?errors? (detected|generated).*|[Cc]ompilation terminated.*|)");
  std::string text(log.substr(0, kMaxLogBytes));
  boost::replace_all(text, "At end of source:", fmt::format("{}(1):", kEndPart));
  boost::replace_all(text, "__nv_name_map", kEntryPart);
  std::vector<Diagnostic> diagnostics;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.size() > kMaxLineBytes) line.replace(kMaxLineBytes, std::string::npos, "...");
    if (std::regex_match(line, summary)) continue;
    if (line.starts_with(' ') && !diagnostics.empty()) {
      diagnostics.back().text += '\n' + line;
    } else if (std::smatch match; std::regex_match(line, match, error)) {
      diagnostics.push_back({line, match[1], std::stoul(match[2]), match[3]});
    } else {
      diagnostics.push_back({line});
    }
  }
  return diagnostics;
}

std::optional<std::string> failed_check(const Diagnostic& error) {
  const auto open = error.message.find(kCheckMark);
  if (error.file != kChecksPart || open == std::string::npos) return std::nullopt;
  const auto start = open + kCheckMark.size();
  return error.message.substr(start, error.message.find(kCheckMark, start) - start);
}

std::size_t last_line(std::string_view source) {
  return std::ranges::count(source.substr(0, source.find_last_not_of(" \t\n")), '\n') + 1;
}

std::string explain_generated(const Diagnostic& first, const std::vector<Diagnostic>& all, const Unit& unit) {
  if (failed_check(first)) {
    std::string failures;
    for (const Diagnostic& diagnostic : all) {
      if (const auto check = failed_check(diagnostic)) failures += (failures.empty() ? "" : "; ") + *check;
    }
    return fmt::format("entry '{}' in {}: {}", unit.entry, kUserPart, failures);
  }
  if (first.file == kEndPart || first.message.ends_with("at end of input")) {
    return fmt::format("{}:{}: error: the source ends in the middle of something; a '}}' or ';' is missing",
                       kUserPart, last_line(user_part(unit.source)));
  }
  if (first.file == kOverloadPart) {
    const bool several = first.message.find("more than one") != std::string::npos ||
                         first.message.find("ambiguous") != std::string::npos;
    return fmt::format(
        "entry '{}' does not name exactly one __global__ function of {}: {} ({}); {}", unit.entry, kUserPart,
        several ? "several of its overloads take" : "none of its overloads takes",
        fmt::join(unit.signature.declarations(), ", "),
        several
            ? "declare what the pointers point to, as in 'ptr<f32> x', or end the entry with the types of "
              "one, as in 'k(float4*, int)'"
            : "declare the parameters of one, and give a template its arguments");
  }
  if (first.file == kVariablesPart && first.line - 1 < unit.variables.size()) {
    const std::string& name = std::next(unit.variables.begin(), static_cast<int>(first.line) - 1)->first;
    if (first.message.find(kCheckMark) == std::string::npos) return refuse_value_for(name).message();
    return fmt::format("`variables` gives '{}' a value, but {} declares it const; remove one of the two",
                       name, kUserPart);
  }
  if (first.file == kEntryPart) {
    return fmt::format("entry '{}' does not name exactly one __global__ function of {}: {}", unit.entry,
                       kUserPart, first.message);
  }
  if (first.file == kConstantsPart && first.line - 1 < unit.signature.params().size()) {
    return fmt::format("the name of '{}' is taken, by the language or CUDA; rename it: {}",
                       unit.signature.params()[first.line - 1].to_string(), first.message);
  }
  return fmt::format("a macro or a name of {} or its options clashes with one of CUDA's or Gantry's: {}",
                     kUserPart, first.message);
}

// Gives Gantry's own refusal if the error comes of a feature that Gantry has not.
Status missing_feature(const Diagnostic& error) {
  static const std::regex launch(
      "device-side kernel launch|kernel launch from __device__|.*Unresolved extern function "
      "'(__cudaCDP|cuda[A-Z])");
  // Under NVRTC and nvcc only texture references are errors, since CUDA 12 has dropped them.
  static const std::regex texture(
      R"re((texture|surface) is not a template|'(texture|surface|cuda(Texture|Surface)Object_t|)re"
      R"re((tex|surf)[123]D\w*)' (was not declared|does not name|has not been declared))re");
  constexpr auto kAtStart = std::regex_constants::match_continuous;
  const std::string& words = error.file.empty() ? error.text : error.message;
  if (std::regex_search(words, launch, kAtStart)) return refuse_device_launch();
  return std::regex_search(words, texture, kAtStart) ? refuse_textures() : Status();
}

bool is_missing_header(const Diagnostic& error) {
  return error.message.starts_with("cannot open source file") ||
         error.message.ends_with("No such file or directory");
}

// The log's notes go last, after as much of the rest as a message has room for.
std::string join_log(const std::vector<Diagnostic>& diagnostics) {
  constexpr std::size_t kRoom = 6500;
  std::string text;
  std::string notes;
  if (std::ranges::any_of(diagnostics, is_missing_header)) {
    notes = fmt::format(
        "\n{}to supply a header of your own, list its folder in the kernel's `include_dirs` or in a -I "
        "option, put it beside a `source` file that includes it with quotes, or give its text in `headers`",
        kNote);
  }
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.text.starts_with(kNote)) {
      notes += '\n' + diagnostic.text;
    } else if (!diagnostic.is_generated()) {
      text += (text.empty() ? "" : "\n") + diagnostic.text;
    }
  }
  return fmt::format("{}{}{}", shorten(text, kRoom), text.size() > kRoom ? "\n(the rest is left out)" : "",
                     notes);
}

}  // namespace

bool Diagnostic::is_generated() const { return text.starts_with(kGenerated); }

std::vector<Diagnostic> errors_in(std::string_view log) {
  std::vector<Diagnostic> errors = parse(log);
  std::erase_if(errors, [](const Diagnostic& diagnostic) { return diagnostic.file.empty(); });
  return errors;
}

bool is_about_missing_feature(const Diagnostic& error) { return !missing_feature(error).ok(); }

std::string explain(std::string_view log, const Unit& unit, std::string_view file) {
  std::string text(log);
  if (unit.scratch.is_absolute()) boost::replace_all(text, (unit.scratch / "").string(), "");
  const std::vector<Diagnostic> diagnostics = parse(text);
  // Later errors tend to follow from the first.
  const auto first = std::ranges::find_if(diagnostics, [&](const Diagnostic& error) {
    return error.file == kUserPart || error.file == kOptionsPart || error.file.starts_with(kGenerated) ||
           unit.headers.files.contains(error.file);
  });
  const auto cause =
      first != diagnostics.end() ? first : std::ranges::find_if(diagnostics, is_about_missing_feature);
  if (cause != diagnostics.end() && is_about_missing_feature(*cause)) {
    text = (cause->file.empty() ? "" : fmt::format("{}:{}: error: ", cause->file, cause->line)) +
           missing_feature(*cause).message();
  } else if (first != diagnostics.end() && first->is_generated()) {
    text = explain_generated(*first, diagnostics, unit);
  } else {
    text = join_log(diagnostics);
  }
  text = std::regex_replace(text, std::regex(R"(at line \d+ of "?<gantry-constants>"?)"), "in params");
  text = std::regex_replace(text, std::regex(R"( ?at line \d+ of "?<gantry-\w+>"?)"), "");
  text = std::regex_replace(text, std::regex(R"((^|\n)([^ \n][^\n(]*)\((\d+)\): )"), "$1$2:$3: ");
  return boost::replace_all_copy(text, kUserPart, file);
}

bool reports_no_memory(std::string_view log) {
  // The pattern is anchored, so that source which the log quotes cannot match.
  const std::regex no_memory(
      R"(([^ ]+( |: ))?(([Cc]atastrophic |fatal |LLVM )?(error|ERROR) ?: |error while loading .*)?)"
      R"(([Oo]ut of memory|[Mm]emory allocation fail|virtual memory exhausted|memory exhausted|failed to map segment).*)");
  return std::ranges::any_of(parse(log), [&](const Diagnostic& diagnostic) {
    return std::regex_match(diagnostic.text.substr(0, diagnostic.text.find('\n')), no_memory);
  });
}

}  // namespace gantry::compile
