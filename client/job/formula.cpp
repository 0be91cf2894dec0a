#include "client/job/formula.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/errors.h"
#include "common/json_text.h"

namespace gantry::job {
namespace {

// This bounds the depth of the recursion too.
constexpr std::size_t kMaxFormulaBytes = 500;

struct Operator {
  std::string_view text;
  int precedence;
};

// An operator comes before any that is the start of it.
constexpr auto kOperators = std::to_array<Operator>({{"||", 1},
                                                     {"&&", 2},
                                                     {"==", 3},
                                                     {"!=", 3},
                                                     {"<=", 4},
                                                     {">=", 4},
                                                     {"<", 4},
                                                     {">", 4},
                                                     {"+", 5},
                                                     {"-", 5},
                                                     {"*", 6},
                                                     {"/", 6},
                                                     {"%", 6}});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Applies an operator, or one of the functions cdiv, min and max.
Result<std::int64_t> apply_operation(std::string_view name, std::int64_t a, std::int64_t b) {
  __extension__ using Wide = __int128;
  if (b == 0 && (name == "/" || name == "%" || name == "cdiv")) return invalid("it divides by zero");
  const Wide wide = a;
  const Wide result = name == "||"    ? Wide{a != 0 || b != 0}
                      : name == "&&"  ? Wide{a != 0 && b != 0}
                      : name == "=="  ? Wide{a == b}
                      : name == "!="  ? Wide{a != b}
                      : name == "<="  ? Wide{a <= b}
                      : name == ">="  ? Wide{a >= b}
                      : name == "<"   ? Wide{a < b}
                      : name == ">"   ? Wide{a > b}
                      : name == "+"   ? wide + b
                      : name == "-"   ? wide - b
                      : name == "*"   ? wide * b
                      : name == "/"   ? wide / b
                      : name == "%"   ? wide % b
                      : name == "min" ? Wide{std::min(a, b)}
                      : name == "max" ? Wide{std::max(a, b)}
                                      : wide / b + Wide{wide % b != 0 && (a < 0) == (b < 0)};
  if (result < INT64_MIN || result > INT64_MAX) return invalid("its value does not fit 64 bits");
  return static_cast<std::int64_t>(result);
}

// Computes a formula while it reads it.
class FormulaReader {
 public:
  FormulaReader(std::string_view formula, const ValueOfName& value_of)
      : rest_(formula), value_of_(value_of) {}

  Result<std::int64_t> whole() {
    auto value = expression(1);
    return value.ok() && !rest_.empty() ? expected("an operator") : value;
  }

 private:
  // Reads operands and the operators between them that have at least this precedence.
  Result<std::int64_t> expression(int precedence) {
    auto left = operand();
    while (left.ok()) {
      skip_spaces();
      const auto* next = std::ranges::find_if(
          kOperators, [&](const Operator& each) { return rest_.starts_with(each.text); });
      if (next == kOperators.end() || next->precedence < precedence) break;
      rest_.remove_prefix(next->text.size());
      const auto right = expression(next->precedence + 1);
      GANTRY_TRY(right);
      left = apply_operation(next->text, *left, *right);
    }
    return left;
  }

  Result<std::int64_t> operand() {
    if (take('-')) {
      const auto value = operand();
      return value.ok() ? apply_operation("-", 0, *value) : value;
    }
    if (take('(')) return expression_before(')');
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    if (word.empty()) return expected("a number, a name or (");
    rest_.remove_prefix(word.size());
    if (is_name(word)) return take('(') ? call(word) : value_of_(word);
    std::int64_t number = 0;
    const auto [end, problem] = std::from_chars(word.begin(), word.end(), number);
    if (end != word.end() || problem != std::errc()) return invalid("{} is not a 64-bit integer", word);
    return number;
  }

  Result<std::int64_t> call(std::string_view function) {
    if (function != "cdiv" && function != "min" && function != "max")
      return invalid("{} is not a function; there are cdiv, min and max", function);
    const auto first = expression_before(',');
    GANTRY_TRY(first);
    const auto second = expression_before(')');
    GANTRY_TRY(second);
    return apply_operation(function, *first, *second);
  }

  Result<std::int64_t> expression_before(char end) {
    auto value = expression(1);
    return value.ok() && !take(end) ? expected(fmt::format("\"{}\"", end)) : value;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(char wanted) {
    skip_spaces();
    const bool found = rest_.starts_with(wanted);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  Status expected(std::string_view what) const {
    return invalid("expected {} at {}", what, rest_.empty() ? "its end" : quote(rest_));
  }

  std::string_view rest_;
  const ValueOfName& value_of_;
};

}  // namespace

bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_in_word);
}

Result<std::int64_t> evaluate(std::string_view formula, const ValueOfName& value_of) {
  if (formula.size() > kMaxFormulaBytes) return invalid("a formula has at most {} bytes", kMaxFormulaBytes);
  auto value = FormulaReader(formula, value_of).whole();
  return value.ok() ? value : within("the formula " + quote(formula), value.status());
}

}  // namespace gantry::job
