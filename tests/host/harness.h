// Compiles kernels for the host device and runs them on it. One harness exists at a time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/files.h"
#include "server/device/device.h"

namespace gantry::host_test {

struct Source {
  std::string code;
  std::vector<std::string> params{"ptr out"};
  std::string entry = "k";
  std::vector<std::string> options{};
  std::map<std::string, std::string> headers{};
};

struct Compiled {
  std::string bytes;
  std::string symbol;
};

// Errors call the source "test.cu".
Result<Compiled> compile(const Source& source);

// The files of kernels/.
std::span<const EmbeddedFile> kernel_files();

// A stream with its signals.
class Queue {
 public:
  explicit Queue(device::Device& device);

  device::Stream& stream() { return *stream_; }
  // Each parameter takes one word.
  void launch(const device::Module& module, const device::Geometry& geometry,
              const std::vector<std::uint64_t>& params);
  void finish();

 private:
  device::Signals signals_{};
  std::unique_ptr<device::Stream> stream_;
  std::uint64_t signalled_ = 0;
};

// The op points into `params`.
device::Op launch_op(const device::Module& module, const device::Geometry& geometry,
                     const std::vector<std::uint64_t>& params);

// The device, with one zeroed segment.
class Harness {
 public:
  Harness();

  device::Device& device() { return *device_; }
  device::Address memory() const { return device_->info().device_memory.base; }
  std::unique_ptr<device::Module> load(const Source& source);

  template <typename T>
  std::vector<T> read(std::size_t count) const {
    return {reinterpret_cast<const T*>(memory()), reinterpret_cast<const T*>(memory()) + count};
  }

 private:
  std::unique_ptr<device::Device> device_;
  device::NewSegment segment_;
};

}  // namespace gantry::host_test
