#include "tests/host/harness.h"

#include <thread>

#include "server/compile/compile.h"
#include "server/device/host/host_device.h"
#include "tests/support/status_matchers.h"

namespace gantry::host_test {

Result<Compiled> compile(const Source& source) {
  protocol::CompileRequest request;
  request.set_target("host");
  v1::KernelDefinition& kernel = *request.mutable_kernel();
  kernel.set_code(source.code);
  kernel.set_entry(source.entry);
  kernel.set_file("test.cu");
  for (const std::string& param : source.params) {
    kernel.add_params(param);
    request.add_values(1);
  }
  for (const std::string& option : source.options) kernel.add_options(option);
  kernel.mutable_headers()->insert(source.headers.begin(), source.headers.end());
  const auto image = compile::compile(request, must(TemporaryFolder::create()).path());
  GANTRY_TRY(image);
  return Compiled{image->code(), image->symbol()};
}

Queue::Queue(device::Device& device)
    : stream_(must(device.create_stream(signals_, device::Priority::kNormal))) {}

void Queue::launch(const device::Module& module, const device::Geometry& geometry,
                   const std::vector<std::uint64_t>& params) {
  EXPECT_OK(stream_->run(launch_op(module, geometry, params)));
}

void Queue::finish() {
  ASSERT_OK(stream_->signal(1, ++signalled_));
  while (signals_[1] != signalled_) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

device::Op launch_op(const device::Module& module, const device::Geometry& geometry,
                     const std::vector<std::uint64_t>& params) {
  static constexpr std::array<std::uint32_t, 4> kOffsets{0, 8, 16, 24};
  return {.module = &module,
          .geometry = geometry,
          .params = params,
          .param_offsets = std::span(kOffsets).first(std::min(params.size(), kOffsets.size()))};
}

Harness::Harness()
    : device_(must(device::open_host_device())),
      segment_(must(device_->create_segment(device::MemoryKind::kDevice, memory(),
                                            device_->info().device_memory.granularity))) {
  EXPECT_OK(device_->zero(memory(), device_->info().device_memory.granularity));
}

std::unique_ptr<device::Module> Harness::load(const Source& source) {
  const Compiled code = must(compile(source));
  return must(device_->load(code.bytes, code.symbol));
}

}  // namespace gantry::host_test
