// Kernels that go wrong on request, and a checked client that has them.
#pragma once

#include "tests/support/kernels.h"

namespace gantry::testing {

inline KernelSpec poke_spec() {
  return {.code = "__global__ void poke(char* x, int at, char value) { x[at] = value; }",
          .entry = "poke",
          .params = {"ptr x", "i32 at", "i8 value"}};
}

inline KernelSpec root_spec() {
  return {.code = "__global__ void root(float* x, int at, float of) { x[at] = sqrtf(of); }",
          .entry = "root",
          .params = {"ptr x", "i32 at", "f32 of"}};
}

// Its assert is on line 3.
inline KernelSpec insist_spec() {
  return {.code = "__global__ void insist(int n) {\n  printf(\"n is %d\\n\", n);\n  assert(n < 3);\n}",
          .entry = "insist",
          .params = {"i32 n"},
          .file = "rules.cu"};
}

inline Client connect_checked(ConnectOptions options, bool allow_nan = false) {
  options.check = true;
  options.allow_nan = allow_nan;
  return must(connect(options));
}

// Gives the message of a batch that must end with ABORTED.
inline std::string abort_message(Ticket ticket) {
  const Status status = ticket.wait();
  EXPECT_EQ(status.code(), Code::kAborted) << status.to_string();
  return status.message();
}

}  // namespace gantry::testing
