// What all stations of a loaded model share.
#pragma once

#include <vector>

#include "server/device/op.h"
#include "server/protocol/model_layout.h"
#include "server/protocol/worker.pb.h"

namespace gantry::worker {

// How a pass's items get at its rows, which lie in pinned host memory.
enum class Access : std::uint8_t {
  kCopied,  // The pass copies the inputs to the device first, and the outputs back last.
  // The items use the host memory itself, which saves the copies but makes each access slow. A lone small
  // output is copied all the same, so that an OutputWatch can see it arrive.
  kInPlace
};

// A model with the batches of its passes. It never changes, so any thread may read it.
//
// In the batches, the model's buffers have their own handles. The staging memory has the next one, and after
// that come the inputs and then the outputs, each as its own part of the staging memory.
class Blueprint {
 public:
  explicit Blueprint(const protocol::LoadModel& request);

  std::size_t sizes() const { return copied_.size(); }
  std::uint32_t rows(std::size_t size) const { return model.sizes(static_cast<int>(size)).rows(); }
  // Items can use the rows in place only if each input and output is a whole buffer, and one of its own.
  bool allows_in_place() const { return !in_place_.empty(); }

  struct Pass {
    std::vector<std::byte> batch;
    bool is_watchable = false;  // Whether watchable copies write all the outputs.
  };
  // Gives the pass of the size with that index.
  const Pass& pass(std::size_t size, Access access) const {
    return access == Access::kCopied ? copied_.at(size) : in_place_.at(size);
  }

  struct Buffer {
    device::Address address;
    std::uint64_t size;
    bool read_only;
  };
  // Gives what the handles from 1 on stand for, at a station with these addresses.
  std::vector<Buffer> buffers_at(const protocol::StationMemory& addresses) const;

  const v1::Model model;
  const protocol::ModelLayout layout;

 private:
  // An input or an output, and its offset in the staging memory.
  struct Port {
    const v1::ModelTensor& tensor;
    std::uint64_t offset;

    std::uint64_t handle() const { return tensor.buffer() + std::uint64_t{1}; }
  };

  std::uint64_t staging_handle() const { return model.buffers_size() + std::uint64_t{1}; }
  std::span<const Port> outputs() const { return std::span(ports_).subspan(layout.inputs.size()); }
  bool has_watchable_outputs(const v1::ModelSize& size) const;
  bool has_buffers_of_its_own() const;
  Pass make_pass(const v1::ModelSize& size, Access access) const;

  device::Address weights_;
  std::vector<Port> ports_;
  std::vector<Pass> copied_;
  std::vector<Pass> in_place_;
};

}  // namespace gantry::worker
