// Reads as much of a cubin as it takes to check it without a GPU. It is safe on any bytes.
#pragma once

#include <optional>

#include "common/module/code.h"

namespace gantry::module {

// A cubin that has been read. It views the bytes, which must outlive it. It never changes, so any thread may
// use it.
class Cubin {
 public:
  // Refuses a cubin with any part outside the file. The driver would read that part, since it is never told
  // the size.
  static Result<Cubin> read(std::string_view bytes);

  Architecture architecture() const { return architecture_; }
  // The symbols of its __global__ functions.
  std::vector<std::string> kernels() const;
  // The symbols of the variables in global memory that have no initial value.
  std::vector<std::string> uninitialized_variables() const;
  // The symbols of the __constant__ variables that are all zeros, as one with no initial value is.
  std::vector<std::string> zero_constants() const;
  // The initial values of the variables in global memory. Those include the texts of its asserts.
  std::string_view initial_values() const { return section(".nv.global.init"); }
  // Gives the size of each of the kernel's parameters, or nothing if the file does not say in a form that is
  // known here. The driver has the last word.
  std::optional<std::vector<std::uint32_t>> param_sizes(std::string_view kernel) const;

 private:
  struct Section {
    std::string_view name;
    std::string_view bytes;
  };
  struct Symbol {
    std::string_view name;
    std::string_view section;
    bool is_kernel;
    bool is_variable;
    std::uint64_t offset;  // In its section.
    std::uint64_t size;
  };

  std::vector<Symbol> symbols() const;
  std::string_view section(std::string_view name) const;

  Architecture architecture_;
  std::vector<Section> sections_;
};

}  // namespace gantry::module
