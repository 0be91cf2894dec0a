// A kernel's declared parameters, parsed from text such as "ptr<f32> x", "i32 n" and "const i32 TILE".
//
// "tensor<f32, 2> x" becomes five: the pointer x, and the integers x.shape[0], x.shape[1], x.strides[0] and
// x.strides[1]. So each part has its own hint, argument and name.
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
// The most pointers that fit in those bytes.
inline constexpr std::size_t kMaxParamPointers = kMaxParamBytes / 8;

enum class ParamKind : std::uint8_t { kPointer, kScalar, kBytes, kConstant };
enum class TensorPart : std::uint8_t { kNone, kBase, kExtent, kStride };

struct Param {
  std::string name;
  ParamKind kind = ParamKind::kPointer;
  ScalarType type = ScalarType::kU64;  // Only a scalar or a constant has a type.
  std::uint32_t size = 8;
  // The parameter gets no inferred hint.
  bool dynamic = false;
  TensorPart part = TensorPart::kNone;
  // Only a tensor's base has an element type and a rank.
  ScalarType element = ScalarType::kU8;
  std::uint8_t rank = 0;
  // What a typed pointer, such as "ptr<f32> x", points to. A plain pointer and a tensor have none.
  std::optional<ScalarType> pointee{};

  bool has_hint() const {
    return kind == ParamKind::kPointer || (kind == ParamKind::kScalar && is_integer(type));
  }
  bool is_passed() const { return kind != ParamKind::kConstant; }
  // This is false for an extent or a stride, which its tensor declares.
  bool is_declared() const { return part <= TensorPart::kBase; }
  // The bytes that the kernel takes for the parameter, with a tensor's extents and strides.
  std::uint32_t declared_size() const { return size + 16 * rank; }
  // The canonical declaration, such as "const i32 TILE".
  std::string to_string() const;
};

// The parameters of one kernel, in order. It is a plain value.
class Signature {
 public:
  // Parses one declaration for each parameter. `dynamic` names those that get no inferred hint. Declared
  // names are C++ identifiers, so they are safe to put in generated source.
  static Result<Signature> parse(std::span<const std::string> params,
                                 std::span<const std::string> dynamic = {});

  const std::vector<Param>& params() const { return params_; }
  std::optional<std::size_t> find(std::string_view name) const;
  // These two give a list such as "x, a, n", for messages. The second leaves out extents and strides.
  std::string names() const;
  std::string declared_names() const;
  // What parse() takes, in canonical form.
  std::vector<std::string> declarations() const;
  void make_dynamic(std::size_t index) { params_[index].dynamic = true; }

 private:
  std::vector<Param> params_;
};

}  // namespace gantry
