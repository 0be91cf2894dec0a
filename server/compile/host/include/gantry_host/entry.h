// Exports one kernel in the form that abi.h describes.
#pragma once

#include "threads.h"

// Known only once the code is compiled, so it is linked in.
extern "C" const gantry_host::Facts gantry_facts;

namespace gantry_host {

template <typename Value>
Value parameter(const Block& block, unsigned index) {
  alignas(Value) char bytes[sizeof(Value)];
  __builtin_memcpy(bytes, static_cast<const char*>(block.params) + block.param_offsets[index], sizeof bytes);
  return *reinterpret_cast<Value*>(bytes);
}

template <unsigned... kIndices, typename... Params>
void call(void (*kernel)(Params...), const Block& block) {
  if constexpr (sizeof...(kIndices) == sizeof...(Params)) {
    kernel(parameter<Params>(block, kIndices)...);
  } else {
    call<__integer_pack(unsigned{sizeof...(Params)})...>(kernel, block);
  }
}

template <auto kKernel>
void run_thread(Block* block, const Index* thread) {
  gantry_block = block;
  threadIdx = {thread->x, thread->y, thread->z};
  blockIdx = {block->index.x, block->index.y, block->index.z};
  blockDim = {block->size.x, block->size.y, block->size.z};
  gridDim = {block->grid.x, block->grid.y, block->grid.z};
  // Hidden from the optimizer, so that even an empty entry stays in the object file with its marks. The
  // attribute noipa would keep every other kernel of the source too.
  const volatile auto kernel = kKernel;
  call(kernel, *block);
}

template <auto kKernel>
constexpr Kernel kExported{kAbiVersion, &gantry_facts, run_thread<kKernel>};

}  // namespace gantry_host
