// gantry.Batch: a batch, and the kernels and buffers that it keeps alive. The GIL guards it.
#pragma once

#include "client/python/src/view.h"
#include "common/signature.h"

namespace gantry::python {

struct KernelHandle {
  std::shared_ptr<Kernel> kernel;
  std::string name;
  Signature signature;
  // The declared ones among the signature's.
  std::vector<Param> params;
};

struct BatchBuilder {
  Batch batch;
  // One for each launch.
  std::vector<nb::object> kernels;
  std::vector<std::shared_ptr<Memory>> memories;
  // Threads that read it without the GIL.
  int readers = 0;

  // Throws while it has readers.
  Batch& edit();
  BufferView keep(const View& view);
};

void add_launch(BatchBuilder& self, nb::pointer_and_handle<KernelHandle> kernel, const nb::args& values,
                nb::handle grid, nb::handle block, std::uint32_t shared_bytes, nb::handle hints,
                bool unchecked_hints, bool pdl, nb::handle cluster, bool cooperative);
void add_matmul(BatchBuilder& self, const View& a, const View& b, const View& out, const View* bias,
                std::optional<std::string_view> activation, float alpha, float beta);

// Nothing if it is not a number.
std::optional<Number> to_number(nb::handle value);

}  // namespace gantry::python
