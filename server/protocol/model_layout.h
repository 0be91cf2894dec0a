// Where a model's buffers lie in one station's memory. The supervisor reserves addresses by these sizes, and
// the worker uses the offsets. The model must have passed model::check().
#pragma once

#include <cstdint>
#include <vector>

#include "common/model/rules.h"
#include "common/tensor_size.h"

namespace gantry::protocol {

// The most stations that a loaded model has. Its number is a multiple of this, and theirs follow from it.
inline constexpr std::uint64_t kMaxStations = 8;
// Loaded models, and so their stations, are numbered from here. Clients count up from 1, and the compilers'
// guests down from the top. A number stays exact in a trace's JSON.
inline constexpr std::uint64_t kFirstLoadNumber = std::uint64_t{1} << 48;

struct ModelLayout {
  explicit ModelLayout(const v1::Model& model) {
    const auto place = [](std::uint64_t& end, std::uint64_t bytes) {
      const std::uint64_t offset = end;
      end += (bytes + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
      return offset;
    };
    for (const v1::ModelBuffer& buffer : model.buffers())
      buffers.push_back(buffer.has_weights_offset() ? buffer.weights_offset()
                                                    : place(scratch_bytes, buffer.size()));
    const std::uint64_t largest = model.sizes().rbegin()->rows();
    for (const v1::ModelTensor& input : model.inputs())
      inputs.push_back(place(staging_bytes, largest * model::row_bytes(input)));
    for (const v1::ModelTensor& output : model.outputs())
      outputs.push_back(place(staging_bytes, largest * model::row_bytes(output)));
  }

  std::vector<std::uint64_t> buffers;  // In the weights or in the scratch memory, as the buffer says.
  std::vector<std::uint64_t> inputs;   // In the staging memory, and so are the outputs.
  std::vector<std::uint64_t> outputs;
  std::uint64_t scratch_bytes = 0;
  std::uint64_t staging_bytes = 0;
};

}  // namespace gantry::protocol
