#include "client/job/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/json_text.h"
#include "common/text.h"

namespace gantry::job {
namespace {

std::string format_element(ScalarType type, std::uint64_t bits) {
  const Number number = decode(type, bits);
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return format_number(number);
  if (std::isnan(*real)) return R"("nan")";
  if (std::isinf(*real)) return *real > 0 ? R"("inf")" : R"("-inf")";
  // Readers take -0 for an integer, and lose its sign.
  if (*real == 0 && std::signbit(*real)) return "-0.0";
  return type == ScalarType::kF32 ? fmt::format("{}", static_cast<float>(*real)) : format_number(number);
}

std::string format_list(ScalarType type, std::span<const std::byte> elements) {
  std::string line = "[";
  const std::size_t size = size_of(type);
  for (std::size_t at = 0; at + size <= elements.size(); at += size) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &elements[at], size);
    if (at != 0) line += ", ";
    line += format_element(type, bits);
  }
  line += ']';
  return line;
}

}  // namespace

void Remarks::add(const BatchReport& report) {
  constexpr std::size_t kMostPrinted = 16 << 20;
  const auto warn = [this](const std::string& warning) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  };
  std::ranges::for_each(report.warnings, warn);
  const std::string_view kept = shorten(report.printed, kMostPrinted - printed.size());
  printed += kept;
  if (kept.size() < report.printed.size())
    warn("the step printed more than 16 MiB, and the rest is left out");
}

std::string with_remarks(std::string line, const Remarks& remarks) {
  line.pop_back();
  if (!remarks.printed.empty()) line += R"(, "printed": )" + quote(remarks.printed);
  if (!remarks.warnings.empty()) {
    std::vector<std::string> quoted(remarks.warnings.size());
    std::ranges::transform(remarks.warnings, quoted.begin(), quote);
    line += fmt::format(R"(, "warnings": [{}])", fmt::join(quoted, ", "));
  }
  return line + '}';
}

std::string format_launch(const LaunchReport& report, const Signature& signature) {
  std::vector<std::string> hints;
  for (std::size_t i = 0; i < report.hints.size() && i < signature.params().size(); ++i) {
    if (report.hints[i] != 0) {
      const std::string hint = report.hints[i] == kEqualsOne ? R"("=1")" : std::to_string(report.hints[i]);
      hints.push_back(fmt::format("{}: {}", quote(signature.params()[i].name), hint));
    }
  }
  return fmt::format(R"({{"resolved": "{}", "hints": {{{}}}, "pdl": {}}})", to_string(report.resolved),
                     fmt::join(hints, ", "), report.pdl);
}

std::string format_values(ScalarType type, std::span<const std::byte> elements) {
  return R"({"values": )" + format_list(type, elements) + '}';
}

std::string format_answer(std::span<const ModelOutput> outputs, std::uint64_t generation) {
  std::vector<std::string> members;
  for (const ModelOutput& output : outputs)
    members.push_back(fmt::format("{}: {}", quote(output.name), format_list(*output.type, output.bytes)));
  return fmt::format(R"({{"outputs": {{{}}}, "generation": {}}})", fmt::join(members, ", "), generation);
}

std::string format_error(const Status& status) {
  return fmt::format(R"({{"error": "{}", "message": {}}})", to_string(status.code()),
                     quote(status.message()));
}

}  // namespace gantry::job
