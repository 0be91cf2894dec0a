#include "client/python/src/batch.h"

namespace gantry::python {
namespace {

void add_copy(BatchBuilder& self, const View& source, const View& to) {
  if (source.type() != to.type()) {
    throw Failure(invalid("a copy does not convert {} to {}; use view() to copy the bits",
                          to_string(source.type()), to_string(to.type())));
  }
  const BufferView from_bytes = source.contiguous_bytes("copy");
  self.edit().copy(from_bytes, to.contiguous_bytes("copy"));
  self.keep(source);
  self.keep(to);
}

void add_fill(BatchBuilder& self, const View& to, nb::handle value) {
  const auto number = to_number(value);
  if (!number) wrong_type("fill", "a number of at most 64 bits", value);
  const std::uint64_t bits = take(encode(to.type(), *number));
  self.edit().fill_bytes(to.contiguous_bytes("fill"),
                         std::as_bytes(std::span(&bits, 1)).first(size_of(to.type())));
  self.keep(to);
}

// Gives nothing for None.
std::optional<View> to_target(nb::handle value, std::string_view subject) {
  if (value.is_none()) return std::nullopt;
  const View* view = nullptr;
  if (!nb::try_cast(value, view, false)) wrong_type(subject, "a Buffer or None", value);
  return *view;
}

void add_addresses(BatchBuilder& self, const View& to, const nb::iterable& targets) {
  if (to.type() != ScalarType::kU64)
    throw Failure(invalid("the buffer holds {}, and addresses need u64", to_string(to.type())));
  // A Buffer is iterable too, and so gives the addresses of its rows.
  std::vector<std::optional<View>> views;
  for (const nb::handle target : targets) views.push_back(to_target(target, "each target"));
  const BufferView bytes = to.contiguous_bytes("fill_addresses");
  Batch& batch = self.edit();
  std::vector<BufferView> places;
  places.reserve(views.size());
  for (const std::optional<View>& view : views) places.push_back(view ? self.keep(*view) : BufferView{});
  batch.fill_addresses(bytes, places);
  self.keep(to);
}

void make_struct(StructValue* self, nb::handle data, const nb::dict& pointers) {
  StructValue made{Struct(contents_of(to_bytes(data, "a Struct's data"))), {}};
  for (const auto [key, value] : pointers) {
    const auto position = convert<std::size_t>(key, "each key of pointers", "an offset in bytes");
    const View* target = nullptr;
    if (!nb::try_cast(value, target, false) || target == nullptr)
      wrong_type("each value of pointers", "a Buffer", value);
    made.value.point(position, made.targets.emplace_back(*target).bytes());
  }
  new (self) StructValue(std::move(made));
}

// Freeing a handle lets other threads run, so that comes last.
void clear_batch(BatchBuilder& self) {
  self.edit().clear();
  const auto kernels = std::exchange(self.kernels, {});
  const auto memories = std::exchange(self.memories, {});
}

}  // namespace

Batch& BatchBuilder::edit() {
  if (readers != 0) throw Failure({Code::kFailedPrecondition, "another thread is submitting the batch"});
  return batch;
}

BufferView BatchBuilder::keep(const View& view) {
  if (memories.empty() || memories.back() != view.memory()) memories.push_back(view.memory());
  return view.bytes();
}

void bind_batch(nb::module_& module) {
  nb::class_<KernelHandle>(module, "Kernel", "A launch site, from Client.kernel().")
      .def_ro("name", &KernelHandle::name)
      .def_prop_ro("params", [](const KernelHandle& kernel) { return kernel.signature.declarations(); });
  nb::class_<StructValue>(module, "Struct", "The argument for a bytesN parameter that holds pointers.")
      .def("__init__", make_struct, "data"_a, "pointers"_a);
  nb::class_<BatchBuilder> batch(module, "Batch", "An ordered list of launches, copies, fills and matmuls.");
  bind_launch(batch);
  bind_matmul(batch);
  batch.def(nb::init<>())
      .def("copy", add_copy, "source"_a, "to"_a)
      .def("fill", add_fill, "to"_a, "value"_a)
      .def("fill_addresses", add_addresses, "to"_a, "targets"_a)
      .def("clear", clear_batch)
      .def("__len__", [](const BatchBuilder& self) { return self.batch.size(); });
}

}  // namespace gantry::python
