// Reads what the object file of a host compile says of its kernel. That file has each function and
// variable in a section of its own, and only those that the roots reach count. The functions are pure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gantry/status.h"

namespace gantry::compile {

// The roots are the symbol that exports the entry, and those that start with kKeptVariable.
inline constexpr std::string_view kKernelSymbol = "gantry_kernel";
inline constexpr std::string_view kKeptVariable = "gantry_variable";

// A __constant__ variable that is not const.
struct ConstantVariable {
  std::string symbol;
  // Where its bytes lie in the file.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  // The source gives it a value other than zeros.
  bool has_value = false;
  // Where the file names a symbol whose address goes into its bytes: the offset of each such record.
  std::vector<std::uint64_t> relocations{};
};

struct ObjectFacts {
  // The entry is a __global__ function.
  bool is_global = false;
  // The most threads in a block, if the entry has __launch_bounds__.
  std::optional<std::uint64_t> launch_bound{};
  std::uint64_t static_shared_bytes = 0;
  // The symbols of `extern __shared__` arrays.
  std::vector<std::string> dynamic_shared{};
  // The variables that a kernel could change, named as source would name them.
  std::vector<std::string> mutable_variables{};
  std::vector<ConstantVariable> constants{};
  // Where the header of each section that lists static constructors lies in the file.
  std::vector<std::uint64_t> constructor_lists{};
};

Result<ObjectFacts> inspect_object(std::string_view bytes);

// Replaces the initial value of a variable that inspect_object() found in `object` with one of its size.
void set_constant(std::string& object, const ConstantVariable& variable, std::string_view value);

// Makes the linker leave out the static constructors, such as that of <iostream>. They are host code.
void drop_constructors(std::string& object, const ObjectFacts& facts);

}  // namespace gantry::compile
