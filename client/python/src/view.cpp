#include "client/python/src/view.h"

#include <nanobind/ndarray.h>

#include <algorithm>

#include "client/src/internals.h"
#include "common/scalar.h"

namespace gantry::python {
namespace {

using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<nb::c_contig, nb::device::cpu>;

ScalarType type_named(std::string_view name) {
  if (const auto type = parse_scalar_type(name)) return *type;
  throw Failure(invalid("'{}' is not an element type", name));
}

nb::dlpack::dtype dlpack_type(ScalarType type) {
  using enum nb::dlpack::dtype_code;
  const auto code = is_signed_integer(type)     ? Int
                    : is_integer(type)          ? UInt
                    : type == ScalarType::kBool ? Bool
                    : type == ScalarType::kBf16 ? Bfloat
                                                : Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

// An object with DLPack and the buffer protocol.
nb::ndarray<nb::array_api> export_view(nb::pointer_and_handle<View> self) {
  const View& view = *self.p;
  Memory& memory = *view.memory();
  if (!memory.mapped) {
    MappedBuffer mapped =
        take(memory.connection->use([&](Client& client) { return client.map(*memory.buffer); }));
    // Another thread may have been first.
    if (!memory.mapped) memory.mapped = std::move(mapped);
  } else if (!memory.host) {
    check(
        memory.connection->use([&](Client& client) { return detail::check_usable(client, *memory.buffer); }));
  }
  const std::vector<std::size_t> shape(view.shape().begin(), view.shape().end());
  const int gpu = memory.mapped->cuda_device;
  return {static_cast<std::byte*>(memory.mapped->data.get()) + view.bytes().offset,
          shape.size(),
          shape.data(),
          self.h,
          view.strides().data(),
          dlpack_type(view.type()),
          gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value,
          std::max(gpu, 0)};
}

void read_view(const View& view, const Output& into) {
  const std::span bytes(static_cast<std::byte*>(into.data()), into.nbytes());
  check(view.memory()->connection->use_when_idle(
      [&](Client& client) { return client.read(view.bytes(), bytes); }));
}

void write_view(const View& view, const Input& from) {
  const BufferView to = view.contiguous_bytes("write");
  const std::span bytes(static_cast<const std::byte*>(from.data()), from.nbytes());
  check(view.memory()->connection->use_when_idle([&](Client& client) { return client.write(to, bytes); }));
}

}  // namespace

View::View(std::shared_ptr<Memory> memory, std::uint64_t offset, std::string_view type,
           std::vector<std::int64_t> shape, std::vector<std::int64_t> strides)
    : memory_(std::move(memory)),
      type_(type_named(type)),
      shape_(std::move(shape)),
      strides_(std::move(strides)) {
  const auto negative = [](std::int64_t value) { return value < 0; };
  if (shape_.size() > kMaxRank) throw Failure(invalid("a buffer has at most {} dimensions", kMaxRank));
  if (shape_.size() != strides_.size() || std::ranges::any_of(shape_, negative) ||
      std::ranges::any_of(strides_, negative))
    throw Failure(invalid("each dimension needs an extent and a stride that are not negative"));
  const BufferView whole = *memory_->buffer;
  std::uint64_t size = 0;
  bool overflow = false;
  if (std::ranges::count(shape_, 0) == 0) {
    size = 1;
    for (std::size_t i = 0; i < shape_.size(); ++i) {
      std::uint64_t reach = 0;
      overflow |= __builtin_mul_overflow(shape_[i] - 1, strides_[i], &reach) ||
                  __builtin_add_overflow(size, reach, &size);
    }
    overflow |= __builtin_mul_overflow(size, size_of(type_), &size);
  }
  if (size == 0) offset = std::min(offset, whole.size);
  if (overflow || size > whole.size || offset > whole.size - size)
    throw Failure(error(Code::kOutOfRange, "the view does not fit its buffer of {} bytes", whole.size));
  bytes_ = {whole.handle, offset, size};
}

bool View::contiguous() const {
  if (bytes_.size == 0) return true;
  std::int64_t step = 1;
  for (std::size_t i = shape_.size(); i-- > 0; step *= shape_[i]) {
    if (shape_[i] != 1 && strides_[i] != step) return false;
  }
  return true;
}

BufferView View::contiguous_bytes(std::string_view use) const {
  if (!contiguous()) throw Failure(invalid("{} needs a contiguous view", use));
  return bytes_;
}

TensorData tensor_data(const std::string& name, nb::handle array, std::vector<std::shared_ptr<void>>& kept) {
  const std::string subject = fmt::format("tensor '{}'", name);
  const auto input =
      std::make_shared<Input>(convert<Input>(array, subject, "an array of numbers in the CPU's memory"));
  kept.push_back(input);
  for (int number = 0; number <= static_cast<int>(ScalarType::kBool); ++number) {
    const auto type = static_cast<ScalarType>(number);
    if (dlpack_type(type) != input->dtype()) continue;
    return {name,
            type,
            {input->shape_ptr(), input->shape_ptr() + input->ndim()},
            {static_cast<const std::byte*>(input->data()), input->nbytes()}};
  }
  throw Failure(invalid("{} has an element type that Gantry lacks", subject));
}

void bind_views(nb::module_& module) {
  nb::class_<Memory>(module, "Memory").def_ro("host", &Memory::host);
  nb::class_<View>(module, "View")
      .def(nb::init<std::shared_ptr<Memory>, std::uint64_t, std::string_view, std::vector<std::int64_t>,
                    std::vector<std::int64_t>>())
      .def_prop_ro("contiguous", &View::contiguous)
      .def_prop_ro("_reach", [](const View& view) { return view.bytes().size; })
      .def("_export", export_view)
      .def("_read", read_view, "into"_a.noconvert())
      .def("_write", write_view);
}

}  // namespace gantry::python
