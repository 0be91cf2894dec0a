#include "client/c/handles.h"
#include "common/signature.h"

namespace gantry::c {
namespace {

static_assert(std::has_unique_object_representations_v<gantry_launch_options>);
static_assert(std::has_unique_object_representations_v<gantry_matmul>);

void note(gantry_batch& batch, std::string_view item, const Status& status) {
  if (!status.ok() && batch.mistake.ok())
    batch.mistake = within(fmt::format("item {} ({})", batch.batch.size(), item), status);
}

Result<Arg> to_tensor_arg(const gantry_tensor* tensor, std::vector<Tensor>& room) {
  if (tensor == nullptr || tensor->shape == nullptr) return invalid("the tensor or its shape is NULL");
  const auto type = to_type(tensor->type);
  GANTRY_TRY(type);
  room.push_back({to_view(tensor->data), *type, std::span(tensor->shape, tensor->rank),
                  std::span(tensor->strides, tensor->strides != nullptr ? tensor->rank : 0)});
  return Arg(room.back());
}

Result<Arg> to_struct_arg(const gantry_struct* given, std::forward_list<Struct>& room) {
  if (given == nullptr || given->data == nullptr) return invalid("the struct or its data is NULL");
  Struct& made = room.emplace_front(to_bytes(given->data, given->size));
  for (const gantry_relocation& pointer : std::span(given->pointers, given->pointer_count))
    made.point(pointer.position, to_view(pointer.target));
  return Arg(made);
}

Result<Arg> to_arg(const gantry_arg& arg, gantry_batch& room) {
  switch (arg.kind) {
    case GANTRY_ARG_INT:
      return Arg(arg.as.i);
    case GANTRY_ARG_UINT:
      return Arg(arg.as.u);
    case GANTRY_ARG_REAL:
      return Arg(arg.as.real);
    case GANTRY_ARG_BOOL:
      return Arg(arg.as.u != 0);
    case GANTRY_ARG_POINTER:
      return Arg(to_view(arg.as.pointer));
    case GANTRY_ARG_NULL:
      return Arg(nullptr);
    case GANTRY_ARG_BYTES:
      return Arg::bytes(to_bytes(arg.as.bytes.data, arg.as.bytes.size));
    case GANTRY_ARG_TENSOR:
      return to_tensor_arg(arg.as.tensor, room.tensors);
    case GANTRY_ARG_STRUCT:
      return to_struct_arg(arg.as.fields, room.structs);
    default:
      return invalid("{} is not a kind of argument", arg.kind);
  }
}

Status add_launch(gantry_batch& batch, const gantry_kernel* kernel, Dim3 grid, Dim3 block,
                  std::span<const gantry_arg> args, const gantry_launch_options* given) {
  if (kernel == nullptr) return invalid("the kernel is NULL");
  if (args.size() > kMaxParams)
    return invalid("{} arguments; a kernel takes at most {}", args.size(), kMaxParams);
  const auto options = read_struct("gantry_launch_options", given);
  GANTRY_TRY(options);
  GANTRY_TRY(check_flags("gantry_launch_options", options->flags, GANTRY_LAUNCH_UNCHECKED_HINTS));
  batch.args.clear();
  batch.tensors.clear();
  batch.structs.clear();
  // The arguments point into this vector, so it must not move while it fills.
  batch.tensors.reserve(args.size());
  for (const gantry_arg& arg : args) {
    const auto converted = to_arg(arg, batch);
    if (!converted.ok()) return within(fmt::format("argument {}", batch.args.size()), converted.status());
    batch.args.push_back(*converted);
  }

  Launch launch = batch.batch.launch(kernel->kernel, std::span<const Arg>(batch.args));
  launch.grid(grid.x, grid.y, grid.z).block(block.x, block.y, block.z);
  if (given == nullptr) return {};
  const auto& cluster = options->cluster;
  launch.shared_bytes(options->shared_bytes)
      .cluster(std::max(cluster[0], 1U), std::max(cluster[1], 1U), std::max(cluster[2], 1U))
      .pdl((options->flags & GANTRY_LAUNCH_PDL) != 0)
      .cooperative((options->flags & GANTRY_LAUNCH_COOPERATIVE) != 0)
      .unchecked_hints((options->flags & GANTRY_LAUNCH_UNCHECKED_HINTS) != 0);
  for (const gantry_hint& hint : std::span(options->hints, options->hint_count))
    launch.hint(hint.param != nullptr ? hint.param : "", std::min<std::uint64_t>(hint.divisor, UINT32_MAX));
  return {};
}

Matrix to_matrix(const gantry_matrix& given) {
  Matrix matrix{to_view(given.data), (given.flags & GANTRY_MATRIX_TRANSPOSED) != 0};
  if (given.row_stride != 0) matrix.row_stride = given.row_stride;
  if (given.batch_stride != 0) matrix.batch_stride = given.batch_stride;
  if ((given.flags & GANTRY_MATRIX_SHARED) != 0) matrix.batch_stride = 0;
  return matrix;
}

Status add_matmul(Batch& batch, const gantry_matmul* given) {
  static_assert(GANTRY_RELU == static_cast<int>(Activation::kRelu) &&
                GANTRY_GELU == static_cast<int>(Activation::kGelu));
  const auto product = read_struct("gantry_matmul", given);
  GANTRY_TRY(product);
  GANTRY_TRY(check_flags("a gantry_matrix", product->a.flags | product->b.flags | product->out.flags,
                         GANTRY_MATRIX_SHARED));
  const std::uint32_t type = product->type;
  if (type != GANTRY_F32 && type != GANTRY_F16 && type != GANTRY_BF16)
    return invalid("the type must be GANTRY_F32, GANTRY_F16 or GANTRY_BF16");
  if (product->activation > GANTRY_GELU) return invalid("{} is not an activation", product->activation);
  batch.matmul({.type = type == GANTRY_F32   ? MatmulType::kF32
                        : type == GANTRY_F16 ? MatmulType::kF16
                                             : MatmulType::kBf16,
                .m = product->m,
                .n = product->n,
                .k = product->k,
                .a = to_matrix(product->a),
                .b = to_matrix(product->b),
                .out = to_matrix(product->out),
                .bias = product->bias.handle != 0 ? std::optional(to_view(product->bias)) : std::nullopt,
                .activation = static_cast<Activation>(product->activation),
                .alpha = product->alpha != nullptr ? *product->alpha : 1,
                .beta = product->beta != nullptr ? *product->beta : 0,
                .count = std::max(product->count, 1U)});
  return {};
}

}  // namespace
}  // namespace gantry::c

using namespace gantry::c;

gantry_batch* gantry_batch_new() { return new gantry_batch; }

void gantry_batch_free(gantry_batch* batch) { delete batch; }

void gantry_batch_clear(gantry_batch* batch) {
  batch->batch.clear();
  batch->mistake = {};
}

void gantry_batch_launch(gantry_batch* batch, const gantry_kernel* kernel, uint32_t grid_x, uint32_t grid_y,
                         uint32_t grid_z, uint32_t block_x, uint32_t block_y, uint32_t block_z,
                         const gantry_arg* args, size_t arg_count, const gantry_launch_options* options) {
  note(*batch, "launch",
       add_launch(*batch, kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, {args, arg_count},
                  options));
}

void gantry_batch_copy(gantry_batch* batch, gantry_view from, gantry_view to) {
  batch->batch.copy(to_view(from), to_view(to));
}

void gantry_batch_fill(gantry_batch* batch, gantry_view to, const void* pattern, size_t pattern_size) {
  batch->batch.fill_bytes(to_view(to), to_bytes(pattern, pattern_size));
}

void gantry_batch_fill_addresses(gantry_batch* batch, gantry_view to, const gantry_view* targets,
                                 size_t count) {
  batch->targets.resize(count);
  std::transform(targets, targets + count, batch->targets.begin(), to_view);
  batch->batch.fill_addresses(to_view(to), batch->targets);
}

void gantry_batch_matmul(gantry_batch* batch, const gantry_matmul* product) {
  note(*batch, "matmul", add_matmul(batch->batch, product));
}
