// The input has one parameter a line. A line that starts with '*' names a dynamic one.
#include <algorithm>
#include <cctype>
#include <sstream>

#include "common/signature.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace gantry;
  using testing::require;
  std::vector<std::string> params;
  std::vector<std::string> dynamic;
  std::istringstream lines(std::string(data, size));
  for (std::string line; std::getline(lines, line);)
    line.starts_with('*') ? dynamic.push_back(line.substr(1)) : params.push_back(line);
  const auto signature = Signature::parse(params, dynamic);
  if (!signature.ok()) {
    require(signature.status().code() == Code::kInvalidArgument, "a bad declaration is INVALID_ARGUMENT");
    return 0;
  }

  const std::vector<std::string> canonical = signature->declarations();
  std::size_t index = 0;
  std::uint64_t bytes = 0;
  for (const Param& param : signature->params()) {
    const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    require(!param.is_declared() ||
                (std::ranges::all_of(param.name, is_word) && std::isdigit(param.name.at(0)) == 0),
            "a name is safe in generated source");
    require(signature->find(param.name) == index++, "names are unique");
    require(param.size > 0 && (!param.dynamic || param.has_hint()), "a parameter makes sense");
    bytes += param.is_passed() ? param.size : 0;
  }
  require(canonical.size() == params.size() && bytes <= kMaxParamBytes, "all parameters are there, and fit");
  const auto again = Signature::parse(canonical);
  require(again.ok() && again->declarations() == canonical, "the canonical form parses to itself");
  return 0;
}
