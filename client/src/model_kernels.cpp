#include "client/src/model_kernels.h"

#include "client/src/client_state.h"
#include "common/module/entry.h"
#include "common/sha256.h"
#include "common/text.h"

namespace gantry::detail {

Status in_small_parts(std::span<const std::byte> bytes,
                      const std::function<Status(std::uint64_t, std::span<const std::byte>)>& send) {
  constexpr std::size_t kPartBytes = 128 << 10;
  for (std::size_t at = 0; at < bytes.size(); at += kPartBytes)
    GANTRY_TRY(send(at, bytes.subspan(at, std::min(kPartBytes, bytes.size() - at))));
  return {};
}

Result<std::vector<std::uint64_t>> ModelKernels::define_all() {
  std::vector<std::uint64_t> handles;
  for (int i = 0; i < file_.kernel_count(); ++i) {
    const auto defined = file_.contents().kernels(i).recorded() ? define_recorded(i) : define_plain(i);
    GANTRY_TRY(defined);
    KernelState& owner = owners_.emplace_back();
    owner.client = client_;
    owner.handle = defined->kernel().handle();
    handles.push_back(owner.handle);
  }
  return handles;
}

Result<v1::AttachResponse> ModelKernels::define_plain(int index) {
  v1::AttachRequest request;
  *request.mutable_define_kernel() = file_.kernel(index);
  return client_->call(std::move(request));
}

// The code is sent only if the daemon lacks it. From then on, its first kernel's handle keeps it there.
Result<v1::AttachResponse> ModelKernels::define_recorded(int index) {
  std::string& digest = digests_[file_.contents().kernels(index).code()];
  if (digest.empty()) digest = sha256(file_.recorded_code(index).block());
  v1::AttachRequest request;
  v1::KernelDefinition& kernel = *request.mutable_define_recorded_kernel()->mutable_definition() =
      file_.kernel(index);
  // Profiles and errors show the name, which a recorder leaves as the start of the mangled symbol.
  if (kernel.entry().starts_with(kernel.name())) kernel.set_name(module::source_name(kernel.entry()));
  request.mutable_define_recorded_kernel()->set_code_digest(digest);
  auto defined = client_->call(request);
  if (defined.status().code() != Code::kNotFound) return defined;
  GANTRY_TRY(within(fmt::format("the code of kernel {}", index), upload(file_.recorded_code(index).block())));
  return client_->call(std::move(request));
}

Status ModelKernels::upload(const std::string& code) {
  return in_small_parts(bytes_of(code), [&](std::uint64_t offset, std::span<const std::byte> part) {
    v1::AttachRequest request;
    request.mutable_upload_code()->set_size(code.size());
    request.mutable_upload_code()->set_offset(offset);
    request.mutable_upload_code()->set_data(std::string(text_of(part)));
    return client_->call(std::move(request)).status();
  });
}

}  // namespace gantry::detail
