// Stands in for <algorithm> under NVRTC. Before libcu++ made its algorithms public, they had another name.
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#elif __has_include(<cuda/std/__algorithm_>)
#include <cuda/std/__algorithm_>
#else
#include <cuda/std/array>
#endif

namespace std {
using namespace ::cuda::std;
}
