#include "forward.h"

#include <string>
#include <string_view>

#include "errors.h"

namespace gantry::example {
namespace {

// The name and the text of each file in kernels/. CMakeLists.txt writes the list.
constexpr std::pair<std::string_view, std::string_view> kKernelFiles[] = {
#include "kernel_files.inc"
};

KernelSpec spec(const std::string& file, std::string entry, std::vector<std::string> params) {
  KernelSpec kernel{.entry = std::move(entry), .params = std::move(params), .file = file};
  for (const auto& [name, text] : kKernelFiles) {
    if (name == file) kernel.code = text;
    if (!name.ends_with(".cu")) kernel.headers.emplace(name, text);
  }
  return kernel;
}

}  // namespace

Kernels<KernelSpec> kernel_specs() {
  return {
      .embed = spec("tokens.cu", "embed",
                    {"ptr<f16> out", "ptr<u8> cells", "ptr<f16> pieces", "ptr<f16> places", "i32 tokens"}),
      .layer_norm = spec("tokens.cu", "layer_norm",
                         {"ptr<f16> out", "ptr<f16> in", "ptr<f16> gain", "ptr<f16> bias", "i32 tokens"}),
      .linear = spec("linear.cu", "linear",
                     {"ptr<f16> out", "ptr<f16> in", "ptr<f16> weight", "ptr<f16> bias", "i32 tokens",
                      "i32 columns", "const i32 DEPTH", "const i32 EPILOGUE", "const i32 TILE_ROWS",
                      "const i32 TILE_COLUMNS", "const i32 WARP_ROWS", "const i32 STAGES"}),
      .attention = spec("attention.cu", "attention", {"ptr<f16> out", "ptr<f16> in"}),
      .heads =
          spec("tokens.cu", "heads",
               {"ptr<f32> out", "ptr<f16> in", "ptr<f16> gain", "ptr<f16> bias", "ptr<f16> policy_weight",
                "ptr<f16> policy_bias", "ptr<f16> value_weight", "ptr<f16> value_bias"}),
  };
}

Result<Kernels<Kernel>> define_kernels(Client& gpu) {
  const Kernels<KernelSpec> specs = kernel_specs();
  Kernels<Kernel> kernels;
  EXAMPLE_TRY(assign(kernels.embed, gpu.kernel(specs.embed)));
  EXAMPLE_TRY(assign(kernels.layer_norm, gpu.kernel(specs.layer_norm)));
  EXAMPLE_TRY(assign(kernels.linear, gpu.kernel(specs.linear)));
  EXAMPLE_TRY(assign(kernels.attention, gpu.kernel(specs.attention)));
  EXAMPLE_TRY(assign(kernels.heads, gpu.kernel(specs.heads)));
  return kernels;
}

std::vector<std::pair<BufferView*, std::size_t>> device_buffers(Memory& memory, std::size_t positions) {
  const std::size_t column = positions * kTokens * sizeof(Half);
  return {{&memory.positions, positions * sizeof(Position)},
          {&memory.evaluations, positions * sizeof(Evaluation)},
          {&memory.weights, layout().size * sizeof(Half)},
          {&memory.residual, column * kWidth},
          {&memory.normal, column * kWidth},
          {&memory.wide, column * kHidden}};
}

}  // namespace gantry::example
