// Maps memory that the daemon has exported into a GPU's primary context. Any thread may call it.
//
// The driver is loaded on first use, so the library builds and runs without CUDA.
#pragma once

#include <cstdint>
#include <string_view>

#include "gantry/mapped.h"
#include "gantry/status.h"

namespace gantry::detail {

// All of the memory behind a descriptor from cuMemExportToShareableHandle.
Result<MappedBuffer> map_cuda_memory(std::string_view gpu_uuid, int descriptor, std::uint64_t size);

}  // namespace gantry::detail
