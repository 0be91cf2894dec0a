// How a fuzzer reports a broken promise.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace gantry::testing {

inline void require(bool kept, const char* promise) {
  if (kept) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

}  // namespace gantry::testing
