// A kernel's description, and the handle that a client gets for it.
//
//   auto fill = gpu.kernel({.code = "__global__ void fill(int* x, int n) { x[threadIdx.x] = n; }",
//                           .entry = "fill",
//                           .params = {"ptr<i32> x", "i32 n"}}).value();
//   batch.launch(fill, x, 7).block(32);
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace gantry {

namespace detail {
struct Access;
struct KernelState;
}  // namespace detail

// What compiles CUDA C++ for a GPU.
enum class Compiler {
  kNvrtc,  // The quicker one, which takes only device code.
  kNvcc,   // Also takes a file that holds host code.
  kAuto,   // NVRTC, or nvcc for source that NVRTC cannot take.
};

// The value of a __constant__ variable: a copy of the bytes of a number, a struct, or a contiguous range of
// either.
//
//   spec.variables = {{"palette", std::array{5, 6, 7, 8}}, {"gain", 0.5f}};
class VariableValue {
 public:
  VariableValue() = default;
  template <std::ranges::contiguous_range Range>
    requires std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>
  VariableValue(const Range& values) {
    const auto bytes = std::as_bytes(std::span(values));
    bytes_.assign(bytes.begin(), bytes.end());
  }
  template <typename T>
    requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::range<T>)
  VariableValue(const T& value) : VariableValue(std::span(&value, 1)) {}

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

// What Client::kernel() needs to know of a kernel. See docs/kernels.md.
struct KernelSpec {
  // CUDA C++, or the bytes of a PTX, cubin, fatbin or Tile IR file, or of a bundle, which needs no `entry` or
  // `params`.
  std::string code{};
  // The kernel's C++ name, which may use constants: "ns::fill<float, TILE>".
  std::string entry{};
  // One "TYPE name" or "const TYPE name" for each parameter: "ptr<f32> x", "i32 n", "const i32 TILE".
  std::vector<std::string> params{};
  // Parameters whose hint is 1 unless a launch overrides it.
  std::vector<std::string> dynamic{};
  // Compiler options, such as "-DK=2". An "-IFOLDER" counts as one more of `include_dirs`.
  std::vector<std::string> options{};
  // The text of each header that the code includes with quotes, by name.
  std::map<std::string, std::string> headers{};
  // The kernel is safe under PDL without calling cudaGridDependencySynchronize().
  bool orders_itself = false;
  // Keeps __restrict__ in code that waits for its predecessor. Such loads may move above the wait.
  bool keep_restrict = false;
  // What messages and listings call the kernel. Defaults to the entry.
  std::string name{};
  // What compile errors call the code. Defaults to the name plus ".cu".
  std::string file{};
  // When inferred hints take this handle past 32 variants, the parameter that varies most becomes dynamic.
  bool cap_variants = false;
  // Makes a kernel that was not written for PDL safe under it, by putting the wait at its entry.
  bool insert_wait = false;
  // The path of a file, to be given in place of `code`. The library reads it with the headers that it
  // includes.
  std::string source{};
  Compiler compiler = Compiler::kAuto;
  // A batch that launches this kernel always runs directly, never as a graph. It is for machine code that
  // reads %gridid, which a graph repeats. Gantry finds that by itself in source and in PTX.
  bool no_replay = false;
  // Folders in which the library looks for the headers of both forms of #include, in order.
  std::vector<std::string> include_dirs{};
  // The values of __constant__ variables, by their C++ names. Each has exactly its variable's size.
  std::map<std::string, VariableValue> variables{};
};

// Owns one launch site of a client, and is used by the thread that uses that client. Destroying it releases
// the site after the batches already submitted; the compiled variants stay in the daemon's cache.
class Kernel {
 public:
  // Makes an empty handle, as a move leaves behind. A batch that launches one fails.
  Kernel();
  Kernel(Kernel&&) noexcept;
  Kernel& operator=(Kernel&&) noexcept;
  ~Kernel();

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::KernelState> state_;
};

}  // namespace gantry
