// Python's values as a launch's arguments. The declaration says whether a buffer is a pointer or a tensor.
#include <fmt/ranges.h>

#include <array>
#include <forward_list>
#include <memory_resource>

#include "client/python/src/batch.h"

namespace gantry::python {
namespace {

std::optional<Number> builtin_number(PyObject* value) {
  if (PyBool_Check(value)) return value == Py_True;
  if (PyLong_Check(value)) {
    int overflow = 0;
    const std::int64_t small = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow == 0) return small;
    const std::uint64_t large = PyLong_AsUnsignedLongLong(value);
    if (PyErr_Occurred() == nullptr) return large;
    PyErr_Clear();
    return std::nullopt;
  }
  if (PyFloat_Check(value)) return PyFloat_AS_DOUBLE(value);
  return std::nullopt;
}

Dim3 to_dimensions(nb::handle value, std::string_view subject) {
  constexpr std::string_view kWanted = "one to three integers from 0 to 2**32 - 1";
  if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr()))
    return {convert<std::uint32_t>(value, subject, kWanted)};
  std::array<std::uint32_t, 3> sizes{1, 1, 1};
  const std::size_t count = nb::len(value);
  if (count == 0 || count > sizes.size()) wrong_type(subject, kWanted, value);
  for (std::size_t i = 0; i < count; ++i) sizes[i] = convert<std::uint32_t>(value[i], subject, kWanted);
  return {sizes[0], sizes[1], sizes[2]};
}

using Hints = std::pmr::vector<std::pair<std::string, std::uint32_t>>;

Hints to_hints(nb::handle value, std::pmr::memory_resource* room) {
  constexpr std::string_view kWanted = "a dict of names and divisors";
  Hints hints(room);
  if (value.is_none()) return hints;
  if (!nb::isinstance<nb::dict>(value)) wrong_type("hints", kWanted, value);
  for (const auto [name, divisor] : nb::borrow<nb::dict>(value))
    hints.emplace_back(convert<std::string>(name, "hints", kWanted),
                       convert<std::uint32_t>(divisor, "hints", kWanted));
  return hints;
}

// One launch's arguments, and what they point to.
class Arguments {
 public:
  Arguments(const KernelHandle& kernel, const nb::args& values, std::pmr::memory_resource* room)
      : kernel_(kernel), args_(room), views_(room), tensors_(room) {
    if (values.size() != kernel.params.size()) {
      throw nb::type_error(fmt::format("{}({}) takes {} arguments, not {}", kernel.name,
                                       kernel.signature.declared_names(), kernel.params.size(), values.size())
                               .c_str());
    }
    args_.reserve(values.size());
    views_.reserve(values.size());
    for (const Param& param : kernel.params)
      args_.push_back(to_arg(param, PyTuple_GET_ITEM(values.ptr(), args_.size())));
  }

  std::span<const Arg> args() const { return args_; }
  std::span<const View* const> views() const { return views_; }

 private:
  Arg to_arg(const Param& param, nb::handle value) {
    if (param.kind == ParamKind::kPointer) return to_pointer(param, value);
    if (param.kind == ParamKind::kBytes) return to_bytes_arg(param, value);
    const auto number = to_number(value);
    if (!number) refuse(param, "a number of at most 64 bits", value);
    return std::visit([](auto known) { return Arg(known); }, *number);
  }

  Arg to_bytes_arg(const Param& param, nb::handle value) {
    if (PyObject_CheckBuffer(value.ptr()) != 0)
      return Arg::bytes(contents_of(bytes_.emplace_front(to_bytes(value, param.name))));
    const StructValue* given = nullptr;
    if (!nb::try_cast(value, given, false) || given == nullptr)
      refuse(param, "bytes, an object with the buffer protocol, or a Struct", value);
    for (const View& target : given->targets) views_.push_back(&target);
    return given->value;
  }

  void check_typed_pointer(const Param& param, const View& view) const {
    if (view.type() == param.pointee && view.contiguous()) return;
    const std::string cause =
        view.type() != param.pointee
            ? fmt::format("the buffer holds {}; use view() to pass the same bits as another type",
                          to_string(view.type()))
            : fmt::format(
                  "the view is not contiguous (shape {}, strides {}); pass a contiguous one, or declare a "
                  "tensor",
                  view.shape(), view.strides());
    throw Failure(invalid("parameter '{}' of {}: it is declared '{}', and {}", param.name, kernel_.name,
                          param.to_string(), cause));
  }

  Arg to_pointer(const Param& param, nb::handle value) {
    const bool tensor = param.part == TensorPart::kBase;
    if (value.is_none() && !tensor) return nullptr;
    const View* view = nullptr;
    if (!nb::try_cast(value, view, false) || view == nullptr)
      refuse(param, "a Buffer, such as Client.array() makes", value);
    if (param.pointee) check_typed_pointer(param, *view);
    views_.push_back(view);
    if (!tensor) return view->bytes();
    return tensors_.emplace_front(view->tensor());
  }

  [[noreturn]] void refuse(const Param& param, std::string_view wanted, nb::handle value) const {
    wrong_type(fmt::format("parameter '{}' of {}", param.name, kernel_.name), wanted, value);
  }

  const KernelHandle& kernel_;
  std::pmr::vector<Arg> args_;
  std::pmr::vector<const View*> views_;
  std::pmr::forward_list<Tensor> tensors_;
  std::forward_list<nb::bytes> bytes_;
};

// Everything is converted first: that can fail, or run Python code that touches the batch.
void add_launch(BatchBuilder& self, nb::pointer_and_handle<KernelHandle> kernel, const nb::args& values,
                nb::handle grid, nb::handle block, std::uint32_t shared_bytes, nb::handle hints,
                bool unchecked_hints, bool pdl, nb::handle cluster, bool cooperative) {
  std::array<std::byte, 2048> stack;
  std::pmr::monotonic_buffer_resource room(stack.data(), stack.size());
  const Arguments arguments(*kernel.p, values, &room);
  const Dim3 blocks = to_dimensions(grid, "grid");
  const Dim3 threads = to_dimensions(block, "block");
  const LaunchAttributes attributes{pdl, cooperative, to_dimensions(cluster, "cluster")};
  const Hints overrides = to_hints(hints, &room);

  Launch launch = self.edit().launch(*kernel.p->kernel, arguments.args());
  launch.grid(blocks.x, blocks.y, blocks.z).block(threads.x, threads.y, threads.z);
  launch.shared_bytes(shared_bytes).attributes(attributes).unchecked_hints(unchecked_hints);
  for (const auto& [name, divisor] : overrides) launch.hint(name, divisor);
  self.kernels.push_back(nb::borrow(kernel.h));
  for (const View* view : arguments.views()) self.keep(*view);
}

}  // namespace

void bind_launch(nb::class_<BatchBuilder>& batch) {
  batch.def("launch", add_launch, "kernel"_a, "args"_a, "grid"_a = 1, "block"_a = 1, "shared_bytes"_a = 0,
            "hints"_a = nb::none(), "unchecked_hints"_a = false, "pdl"_a = false, "cluster"_a = 1,
            "cooperative"_a = false);
}

nb::bytes to_bytes(nb::handle value, std::string_view subject) {
  if (PyObject_CheckBuffer(value.ptr()) == 0)
    wrong_type(subject, "bytes, or an object with the buffer protocol such as a NumPy array", value);
  const nb::object view = nb::steal(PyMemoryView_FromObject(value.ptr()));
  if (!view) throw nb::python_error();
  return nb::bytes(nb::handle(view));
}

std::optional<Number> to_number(nb::handle value) {
  if (const auto number = builtin_number(value.ptr())) return number;
  // A scalar of NumPy or PyTorch.
  if (!nb::hasattr(value, "item") || !nb::getattr(value, "ndim", nb::none()).equal(nb::int_(0)))
    return std::nullopt;
  return builtin_number(value.attr("item")().ptr());
}

}  // namespace gantry::python
