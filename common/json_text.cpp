#include "common/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gantry {
namespace {

constexpr std::size_t kLineWidth = 110;

std::string literal_text(const Literal& literal) {
  if (const auto* huge = std::get_if<HugeInteger>(&literal)) return huge->digits;
  const auto& number = std::get<Number>(literal);
  const std::string text = format_number(number);
  const bool looks_whole = std::holds_alternative<double>(number) && text.find_first_of(".e") == text.npos;
  return looks_whole ? text + ".0" : text;
}

// Gives a list or an object with these texts after its opening, between its parts and before its closing.
template <typename TextOf>
std::string join_parts(const Json& json, const std::string& first, const std::string& between,
                       const std::string& last, const TextOf& text_of_part) {
  std::string text;
  if (const auto* list = std::get_if<Json::Array>(&json.value)) {
    for (const Json& element : *list) text += (text.empty() ? first : between) + text_of_part(element);
    return "[" + text + last + "]";
  }
  for (const auto& [key, value] : std::get<Json::Object>(json.value))
    text += (text.empty() ? first : between) + quote(key) + ": " + text_of_part(value);
  return "{" + text + last + "}";
}

// A list of numbers stays on one line, however long it is.
std::string indented_text(const Json& json, const std::string& margin) {
  const auto is_number = [](const Json& element) { return std::holds_alternative<Literal>(element.value); };
  const auto* list = std::get_if<Json::Array>(&json.value);
  const bool can_break = list != nullptr ? !std::ranges::all_of(*list, is_number)
                                         : std::holds_alternative<Json::Object>(json.value);
  if (std::string line = to_text(json); !can_break || margin.size() + line.size() <= kLineWidth) return line;
  const std::string inner = margin + "  ";
  return join_parts(json, "\n" + inner, ",\n" + inner, "\n" + margin,
                    [&](const Json& part) { return indented_text(part, inner); });
}

}  // namespace

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string to_text(const Json& json) {
  if (const auto* literal = std::get_if<Literal>(&json.value)) return literal_text(*literal);
  if (const auto* text = std::get_if<std::string>(&json.value)) return quote(*text);
  if (std::holds_alternative<std::nullptr_t>(json.value)) return "null";
  return join_parts(json, "", ", ", "", to_text);
}

std::string to_file_text(const Json& json) { return indented_text(json, "") + "\n"; }

}  // namespace gantry
