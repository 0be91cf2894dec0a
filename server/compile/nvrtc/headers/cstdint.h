// Stands in for <cstdint> under NVRTC. The prelude has the common types, and this the rest and the limits.
#include <cuda/std/cstdint>

namespace std {
using ::int_fast16_t, ::int_fast32_t, ::int_fast64_t, ::int_fast8_t;
using ::int_least16_t, ::int_least32_t, ::int_least64_t, ::int_least8_t;
using ::intmax_t, ::uintmax_t;
using ::uint_fast16_t, ::uint_fast32_t, ::uint_fast64_t, ::uint_fast8_t;
using ::uint_least16_t, ::uint_least32_t, ::uint_least64_t, ::uint_least8_t;
}  // namespace std
