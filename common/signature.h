// A kernel's declared parameters, parsed from text such as "ptr x", "i32 n" and "const i32 TILE".
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/scalar.h"
#include "gantry/status.h"

namespace gantry {

inline constexpr std::size_t kMaxParams = 256;
// What CUDA allows a kernel's parameters to take.
inline constexpr std::uint32_t kMaxParamBytes = 32764;

enum class ParamKind : std::uint8_t { kPointer, kScalar, kBytes, kConstant };

struct Param {
  std::string name;
  ParamKind kind = ParamKind::kPointer;
  ScalarType type = ScalarType::kU64;  // Of a scalar or a constant.
  std::uint32_t size = 8;
  bool dynamic = false;

  bool has_hint() const {
    return kind == ParamKind::kPointer || (kind == ParamKind::kScalar && is_integer(type));
  }
  bool is_passed() const { return kind != ParamKind::kConstant; }
  // The canonical declaration, such as "const i32 TILE".
  std::string to_string() const;
};

class Signature {
 public:
  // Names are C++ identifiers, so they are safe to put in generated source.
  static Result<Signature> parse(std::span<const std::string> params,
                                 std::span<const std::string> dynamic = {});

  const std::vector<Param>& params() const { return params_; }
  std::optional<std::size_t> find(std::string_view name) const;
  // "x, a, n", for messages.
  std::string names() const;

 private:
  std::vector<Param> params_;
};

}  // namespace gantry
