#include "client/src/access.h"
#include "client/src/internals.h"
#include "client/src/kernel_message.h"
#include "client/src/warm_list.h"
#include "common/hint.h"
#include "common/messages.h"
#include "common/ring_layout.h"

namespace gantry {
namespace detail {
namespace {

Result<v1::Argument> to_message(const Tensor& tensor) {
  if (tensor.data.handle == 0) return invalid("the tensor has no buffer; use {{.handle = 1}} for any");
  if (tensor.type > ScalarType::kBool) return invalid("the tensor's type is not a ScalarType");
  v1::Argument message;
  v1::Tensor& made = *message.mutable_tensor();
  made.mutable_data()->set_buffer(tensor.data.handle);
  made.mutable_data()->set_offset(tensor.data.offset);
  made.set_type(std::string(to_string(tensor.type)));
  for (const std::int64_t extent : tensor.shape.values()) {
    made.add_shape(extent);
    made.add_shape_hints(0);
    made.add_stride_hints(0);
  }
  for (const std::int64_t stride : tensor.strides.values()) made.add_strides(stride);
  return message;
}

// `index` counts each extent and stride. The daemon reports a missing argument.
void set_hint(v1::Launch& launch, int index, std::uint32_t divisor) {
  for (v1::Argument& arg : *launch.mutable_args()) {
    const int rank = arg.tensor().shape_size();
    if (index == 0) return arg.set_hint(divisor);
    if (index <= rank) return arg.mutable_tensor()->set_shape_hints(index - 1, divisor);
    if (index <= 2 * rank) return arg.mutable_tensor()->set_stride_hints(index - 1 - rank, divisor);
    index -= 1 + 2 * rank;
  }
}

Result<v1::Argument> to_message(const Arg& arg) {
  if (const Tensor* tensor = Access::tensor(arg)) return to_message(*tensor);
  if (const Struct* given = Access::as_struct(arg)) return to_message(Arg::bytes(given->bytes()));
  const auto [kind, value, source] = Access::parts(arg);
  v1::Argument message;
  switch (kind) {
    case wire::ArgKind::kPointer:
      message.mutable_pointer()->set_buffer(source);
      message.mutable_pointer()->set_offset(value);
      return message;
    case wire::ArgKind::kSigned:
      message.set_integer(static_cast<std::int64_t>(value));
      return message;
    case wire::ArgKind::kUnsigned:
      message.set_unsigned_integer(value);
      return message;
    case wire::ArgKind::kReal:
      message.set_real(std::bit_cast<double>(value));
      return message;
    case wire::ArgKind::kBool:
      message.set_boolean(value != 0);
      return message;
    case wire::ArgKind::kBytes:
      // Only the number of bytes decides the variant, so zeros stand in for them.
      message.set_data(std::string(value, '\0'));
      return message;
    case wire::ArgKind::kRelocation:
      break;
  }
  return invalid("the buffer was never created; use pointer_at()");
}

Result<v1::Launch> to_message(const WarmLaunch& launch, const Signature& signature) {
  v1::Launch message;
  for (const Arg& arg : launch.args) {
    auto argument = to_message(arg);
    GANTRY_TRY(within(fmt::format("argument {}", message.args_size()), argument.status()));
    *message.add_args() = std::move(*argument);
  }
  for (const auto& [name, divisor] : launch.hints) {
    const auto index = signature.find(name);
    if (!index) return invalid("a hint names '{}', which is not a parameter ({})", name, signature.names());
    GANTRY_TRY(within(fmt::format("parameter '{}'", name), Hint::from_divisor(divisor).status()));
    set_hint(message, static_cast<int>(*index), divisor);
  }
  return message;
}

WarmProgress from_message(const v1::WarmResponse& response) {
  const v1::VariantInfo& variant = response.variant();
  return {.kernel = response.kernel(),
          .hints = {variant.hints().begin(), variant.hints().end()},
          .constants = {variant.constants().begin(), variant.constants().end()},
          .status = error_in(response),
          .resolved = response.resolved() == v1::RESOLUTION_DISK ? Resolution::kDisk : Resolution::kCompiled};
}

}  // namespace

WarmList::Kernel* WarmList::add_kernel(std::string name, Result<DescribedKernel> described) {
  if (name.empty() && described.ok()) name = described->definition.entry();
  auto signature = described.ok() ? signature_of(described->definition) : described.status();
  if (!signature.ok()) {
    refuse(name, signature.status());
    return nullptr;
  }
  v1::WarmKernel message;
  *message.mutable_definition() = std::move(described->definition);
  return &kernels_.emplace_back(
      Kernel{std::move(name), std::move(*signature), std::move(message), std::move(described->search)});
}

void WarmList::add_reload(Kernel& kernel, const std::string& code) {
  if (kernel.search.include_dirs.empty()) return kernel.message.add_steps()->set_reload(code);
  auto reload = describe_reload(code, kernel.search);
  if (!reload.ok()) return refuse(kernel.name, reload.status());
  *kernel.message.add_steps()->mutable_reload_with_headers() = std::move(*reload);
}

void WarmList::add_launch(Kernel& kernel, const WarmLaunch& launch) {
  auto message = to_message(launch, kernel.signature);
  if (!message.ok()) return refuse(kernel.name, message.status());
  *kernel.message.add_steps()->mutable_launch() = std::move(*message);
}

void WarmList::refuse(const std::string& kernel, const Status& reason) {
  refusals_.push_back({.kernel = kernel, .status = reason});
}

Status WarmList::send(const ConnectOptions& daemon, const WarmOptions& options) const {
  constexpr std::size_t kFraming = 16;
  constexpr std::size_t kRoom = wire::kMaxRequestBytes - 4096;
  if (!is_utf8(options.target)) return invalid("the target must be UTF-8");
  std::vector<WarmProgress> refusals = refusals_;
  std::vector<v1::WarmRequest> requests(1);
  std::size_t used = 0;
  for (const Kernel& kernel : kernels_) {
    const std::size_t size = kernel.message.ByteSizeLong() + kFraming;
    if (size > kRoom) {
      refusals.push_back({.kernel = kernel.name,
                          .status = error(Code::kResourceExhausted,
                                          "its source and launches take more than {} bytes", kRoom)});
      continue;
    }
    if (used + size > kRoom) {
      requests.emplace_back();
      used = 0;
    }
    used += size;
    *requests.back().add_kernels() = kernel.message;
  }

  std::size_t done = 0;
  const auto report = [&](WarmProgress progress, std::size_t total) {
    progress.done = ++done;
    progress.total = total + refusals.size();
    options.progress(progress);
  };
  for (v1::WarmRequest& request : requests) {
    request.set_target(options.target);
    GANTRY_TRY(call_warm(daemon, request, [&, before = done](const v1::WarmResponse& response) {
      report(from_message(response), before + response.total());
    }));
  }
  const std::size_t answered = done;
  for (const WarmProgress& refusal : refusals) report(refusal, answered);
  return {};
}

}  // namespace detail

Status warm(const ConnectOptions& daemon, std::span<const WarmKernel> kernels, const WarmOptions& options) {
  detail::WarmList list;
  for (const WarmKernel& kernel : kernels) {
    const KernelSpec& spec = kernel.spec;
    detail::WarmList::Kernel* added =
        list.add_kernel(spec.name.empty() ? spec.entry : spec.name, detail::describe(spec));
    if (added == nullptr) continue;
    for (const WarmLaunch& launch : kernel.launches) list.add_launch(*added, launch);
  }
  Status first;
  const auto note = [&](const WarmProgress& progress) {
    if (first.ok()) first = within("kernel " + progress.kernel, progress.status);
    if (options.progress) options.progress(progress);
  };
  GANTRY_TRY(list.send(daemon, {options.target, note}));
  return first;
}

}  // namespace gantry
