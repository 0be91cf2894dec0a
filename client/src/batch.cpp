#include "gantry/batch.h"

#include "client/src/access.h"
#include "common/hint.h"
#include "common/matrix_view.h"
#include "common/tensor_format.h"

namespace gantry {
namespace {

[[gnu::cold]] void note_mistake(detail::BatchState& batch, std::size_t index, std::string_view item,
                                const Status& mistake) {
  if (batch.mistake.ok()) batch.mistake = within(fmt::format("item {} ({})", index, item), mistake);
}

Status no_buffer() { return invalid("the buffer was never created, or has been moved from"); }

Status override_hint(const Signature& signature, std::string_view name, std::uint32_t divisor,
                     std::span<wire::Argument> args) {
  const auto index = signature.find(name);
  if (!index) return invalid("a hint names '{}', which is not a parameter ({})", name, signature.names());
  const auto hint = Hint::from_divisor(divisor);
  if (!hint.ok()) return within(fmt::format("parameter '{}'", name), hint.status());
  // The daemon reports a missing argument.
  if (*index < args.size()) args[*index].hint = hint->log2() + 1;
  return {};
}

// Called for a buffer whose element type is not the one that its typed pointer declares.
[[gnu::cold]] void note_other_type(detail::BatchState& batch, std::size_t index,
                                   const detail::KernelState& kernel, const Param& param,
                                   ScalarType element) {
  // C++ has no type of its own for either.
  if (element == ScalarType::kU16 &&
      (param.pointee == ScalarType::kF16 || param.pointee == ScalarType::kBf16))
    return;
  note_mistake(batch, index, "launch " + kernel.name,
               invalid("parameter '{}': it is declared '{}', and the buffer holds {}", param.name,
                       param.to_string(), to_string(element)));
}

Status check_pointers(const Struct& given) {
  constexpr std::size_t kWidth = sizeof(std::uint64_t);
  const std::size_t size = given.bytes().size();
  if (size > kMaxParamBytes)
    return invalid("a struct of {} bytes is over the limit of {}", size, kMaxParamBytes);
  std::size_t free_from = 0;
  for (const auto& [position, target] : given.pointers()) {
    if (size < kWidth || position > size - kWidth)
      return invalid("the pointer at byte {} does not lie inside a struct of {} bytes", position, size);
    if (position < free_from) return invalid("the pointer at byte {} overlaps the one before it", position);
    if (target.handle == 0) return within(fmt::format("the pointer at byte {}", position), no_buffer());
    free_from = position + kWidth;
  }
  return {};
}

// Sets the relocations that end the launch at `position`, from the structs among its arguments.
void set_relocations(wire::BatchWriter& writer, std::size_t position, std::span<const Arg> args,
                     std::size_t relocations) {
  std::size_t next = writer.launch(position).arg_count - relocations;
  std::uint64_t start = 0;
  for (const Arg& arg : args) {
    if (const Struct* given = detail::Access::as_struct(arg)) {
      for (const auto& [at, target] : given->pointers())
        writer.set_relocation(position, next++, start + at, {target.handle, target.offset});
      start += wire::padded(given->bytes().size());
    } else if (const auto [kind, size, source] = detail::Access::parts(arg); kind == wire::ArgKind::kBytes) {
      start += wire::padded(size);
    }
  }
}

void set_flag(wire::LaunchItem& launch, wire::LaunchFlag flag, bool set) {
  launch.flags = set ? launch.flags | flag : launch.flags & ~flag;
}

}  // namespace

Launch& Launch::grid(std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  batch_->writer.launch(position_).grid = {x, y, z};
  return *this;
}

Launch& Launch::block(std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  batch_->writer.launch(position_).block = {x, y, z};
  return *this;
}

Launch& Launch::cluster(std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  batch_->writer.launch(position_).cluster = {x, y, z};
  return *this;
}

Launch& Launch::shared_bytes(std::uint32_t bytes) {
  batch_->writer.launch(position_).shared_bytes = bytes;
  return *this;
}

Launch& Launch::hint(std::string_view param, std::uint32_t divisor) {
  if (kernel_ == nullptr) return *this;
  const std::span args(batch_->writer.args(position_), batch_->writer.launch(position_).arg_count);
  if (const Status status = override_hint(kernel_->signature, param, divisor, args); !status.ok()) {
    note_mistake(*batch_, index_, "launch " + kernel_->name, status);
  }
  return *this;
}

Launch& Launch::unchecked_hints(bool unchecked) {
  set_flag(batch_->writer.launch(position_), wire::kUncheckedHints, unchecked);
  return *this;
}

Launch& Launch::pdl(bool enabled) {
  set_flag(batch_->writer.launch(position_), wire::kPdl, enabled);
  return *this;
}

Launch& Launch::cooperative(bool enabled) {
  set_flag(batch_->writer.launch(position_), wire::kCooperative, enabled);
  return *this;
}

Launch& Launch::attributes(const LaunchAttributes& attributes) {
  const auto& [with_pdl, is_cooperative, blocks] = attributes;
  return pdl(with_pdl).cooperative(is_cooperative).cluster(blocks.x, blocks.y, blocks.z);
}

Batch::Batch() = default;
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

detail::BatchState& Batch::state() {
  if (!state_) [[unlikely]]
    state_ = std::make_unique<detail::BatchState>();
  return *state_;
}

// Most launches take only buffers and numbers, have no mistake, and fit the memory that the batch has. This
// encodes those without a call, and leaves the others to add_launch().
Launch Batch::launch(const Kernel& kernel, std::span<const Arg> args) {
  detail::BatchState* batch = state_.get();
  const detail::KernelState* site = detail::Access::state(kernel).get();
  if (batch == nullptr || site == nullptr || args.size() > kMaxParams ||
      !batch->writer.has_room_for_launch(args.size())) [[unlikely]]
    return add_launch(kernel, args, 0);
  const std::size_t position = batch->writer.add_launch(site->handle, args.size());
  wire::Argument* next = batch->writer.args(position);
  bool plain = true;
  for (const Arg& arg : args) {
    plain &= arg.kind_ < Arg::Kind::kBytes;
    wire::BatchWriter::set_arg(*next++, arg.value_, static_cast<wire::ArgKind>(arg.kind_), arg.source_);
  }
  for (const auto& [i, pointee] : site->pointees)
    plain &= i >= args.size() || args[i].element_.value_or(pointee) == pointee;
  if (plain) [[likely]]
    return {*batch, site, position, batch->items++};
  batch->writer.truncate(position);
  return add_launch(kernel, args, 0);
}

// Leaves room for that many relocations after the arguments.
[[gnu::noinline]] Launch Batch::add_launch(const Kernel& kernel, std::span<const Arg> args,
                                           std::size_t relocations) {
  static_assert(static_cast<int>(Arg::Kind::kBytes) == static_cast<int>(wire::ArgKind::kBytes));
  detail::BatchState& batch = state();
  const std::size_t index = batch.items++;
  const detail::KernelState* site = detail::Access::state(kernel).get();
  if (site == nullptr)
    note_mistake(batch, index, "launch", invalid("the kernel was never created, or has been moved from"));
  if (args.size() > kMaxParams) {
    note_mistake(batch, index, "launch",
                 invalid("{} arguments; a kernel takes at most {}", args.size(), kMaxParams));
    args = {};
  }

  const std::size_t position =
      batch.writer.add_launch(site != nullptr ? site->handle : 0, args.size() + relocations);
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Arg& arg = args[i];
    batch.writer.set_arg(position, i, arg.value_, static_cast<wire::ArgKind>(arg.kind_),
                         arg.kind_ < Arg::Kind::kBytes ? arg.source_ : 0);
    if (arg.kind_ < Arg::Kind::kBytes) continue;
    if (arg.kind_ == Arg::Kind::kBytes) {
      batch.writer.add_data(position, {reinterpret_cast<const std::byte*>(arg.source_), arg.value_});
    } else if (arg.kind_ == Arg::Kind::kEmptyBuffer) {
      note_mistake(batch, index, "launch", within(fmt::format("argument {}", i), no_buffer()));
    } else {
      batch.writer.truncate(position);
      --batch.items;
      return launch_flattened(kernel, args);
    }
  }
  if (site != nullptr) {
    for (const auto& [i, pointee] : site->pointees) {
      if (i < args.size() && args[i].element_.value_or(pointee) != pointee) [[unlikely]]
        note_other_type(batch, index, *site, site->signature.params()[i], *args[i].element_);
    }
  }
  return {batch, site, position, index};
}

Launch Batch::launch_flattened(const Kernel& kernel, std::span<const Arg> args) {
  detail::BatchState& batch = state();
  const auto add = [&](wire::ArgKind kind, std::uint64_t value, std::uint64_t buffer) {
    batch.flattened.push_back(Arg(static_cast<Arg::Kind>(kind), value, buffer));
  };
  batch.flattened.clear();
  std::size_t relocations = 0;
  for (std::size_t i = 0; i < args.size(); ++i) {
    Status status;
    if (const Tensor* tensor = detail::Access::tensor(args[i])) {
      status = tensor->data.handle == 0
                   ? no_buffer()
                   : wire::flatten_tensor({tensor->data.handle, tensor->data.offset}, tensor->type,
                                          tensor->shape.values(), tensor->strides.values(), add);
    } else if (const Struct* given = detail::Access::as_struct(args[i])) {
      batch.flattened.push_back(Arg::bytes(given->bytes()));
      relocations += given->pointers().size();
      status = relocations <= kMaxParamPointers
                   ? check_pointers(*given)
                   : invalid("a kernel's parameters hold at most {} pointers", kMaxParamPointers);
    } else {
      batch.flattened.push_back(args[i]);
    }
    if (!status.ok())
      note_mistake(batch, batch.items, "launch", within(fmt::format("argument {}", i), status));
  }
  // A batch with a mistake is never sent.
  const Launch launch = add_launch(kernel, batch.flattened, batch.mistake.ok() ? relocations : 0);
  if (relocations != 0 && batch.mistake.ok())
    set_relocations(batch.writer, launch.position_, args, relocations);
  return launch;
}

void Batch::copy(BufferView from, BufferView to) {
  detail::BatchState& batch = state();
  const std::size_t index = batch.items++;
  if (from.handle == 0 || to.handle == 0) note_mistake(batch, index, "copy", no_buffer());
  if (from.size > to.size) {
    note_mistake(batch, index, "copy",
                 invalid("{} bytes do not fit a destination of {}", from.size, to.size));
  }
  batch.writer.add_copy({from.handle, from.offset}, {to.handle, to.offset}, from.size);
}

void Batch::fill_bytes(BufferView to, std::span<const std::byte> pattern) {
  detail::BatchState& batch = state();
  const std::size_t index = batch.items++;
  const Status status =
      to.handle == 0 ? no_buffer() : batch.writer.add_fill({to.handle, to.offset}, to.size, pattern);
  if (!status.ok()) note_mistake(batch, index, "fill", status);
}

void Batch::fill_addresses(BufferView to, std::span<const BufferView> targets) {
  detail::BatchState& batch = state();
  const std::size_t index = batch.items++;
  const Status status =
      to.handle == 0 ? no_buffer()
      : targets.size() > to.size / sizeof(std::uint64_t)
          ? invalid("{} addresses do not fit a destination of {} bytes", targets.size(), to.size)
          : wire::check_batch_size(targets.size() * sizeof(wire::Place));
  if (!status.ok()) return note_mistake(batch, index, "fill", status);
  batch.fills_addresses = true;
  std::ranges::transform(targets, batch.writer.add_addresses({to.handle, to.offset}, targets.size()).begin(),
                         [](const BufferView& target) { return wire::Place{target.handle, target.offset}; });
}

void Batch::matmul(const Matmul& product) {
  detail::BatchState& batch = state();
  const std::size_t index = batch.items++;
  const auto encode = [&](const Matrix& matrix) {
    if (matrix.data.handle == 0) note_mistake(batch, index, "matmul", no_buffer());
    return wire::matrix_view({matrix.data.handle, matrix.data.offset}, matrix.data.size, matrix.transposed,
                             matrix.row_stride, matrix.batch_stride);
  };
  const wire::MatrixView bias = product.bias ? encode({*product.bias}) : wire::MatrixView{};
  batch.writer.add_matmul({.type = static_cast<std::uint8_t>(product.type),
                           .activation = static_cast<std::uint8_t>(product.activation),
                           .has_bias = product.bias.has_value(),
                           .count = product.count,
                           .m = product.m,
                           .n = product.n,
                           .k = product.k,
                           .alpha = product.alpha,
                           .beta = product.beta,
                           .a = encode(product.a),
                           .b = encode(product.b),
                           .out = encode(product.out),
                           .bias = bias.place,
                           .bias_size = bias.size});
}

void Batch::clear() {
  if (!state_) return;
  state_->writer.clear();
  state_->items = 0;
  state_->fills_addresses = false;
  if (!state_->mistake.ok()) state_->mistake = {};
}

std::size_t Batch::size() const { return state_ ? state_->items : 0; }

}  // namespace gantry
