// gantry.Batch: a batch, and the kernels and buffers that it keeps alive. The GIL guards it.
#pragma once

#include "client/python/src/view.h"
#include "common/signature.h"

namespace gantry::python {

// gantry.Kernel.
struct KernelHandle {
  std::shared_ptr<Kernel> kernel;
  std::string name;
  Signature signature;
  // The parameters as they were declared, without those that the signature adds for a tensor's extents and
  // strides.
  std::vector<Param> params;
};

// gantry.Struct, which keeps the buffers that it points to alive. It never changes.
struct StructValue {
  Struct value;
  std::vector<View> targets;
};

struct BatchBuilder {
  Batch batch;
  // The kernel of each launch.
  std::vector<nb::object> kernels;
  std::vector<std::shared_ptr<Memory>> memories;
  // The number of threads that are reading the batch without the GIL.
  int readers = 0;

  // Gives the batch for a change, and throws while it has readers.
  Batch& edit();
  // Keeps the view's memory alive until the batch is cleared, and gives its bytes.
  BufferView keep(const View& view);
};

// Each adds the method of that name to gantry.Batch.
void bind_launch(nb::class_<BatchBuilder>& batch);
void bind_matmul(nb::class_<BatchBuilder>& batch);

// Copies an object that has the buffer protocol. `subject` names it in the error for any other.
nb::bytes to_bytes(nb::handle value, std::string_view subject);
inline std::span<const std::byte> contents_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

// Gives nothing if the value is not a number.
std::optional<Number> to_number(nb::handle value);

}  // namespace gantry::python
