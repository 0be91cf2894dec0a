// Stands in for <cstddef> under NVRTC.
#include <cuda/std/cstddef>

namespace std {
using ::cuda::std::byte, ::cuda::std::max_align_t, ::cuda::std::to_integer;
}
