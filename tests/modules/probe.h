// A bundle of source, so that it runs on both devices, whose variants each write their own mark.
#pragma once

#include "tests/modules/code.h"

namespace gantry::testing {

// Each variant is its mark, and the members that say what it assumes.
inline std::string probe_bundle(const std::vector<std::pair<int, std::string>>& variants) {
  std::vector<std::string> members;
  members.reserve(variants.size());
  for (const auto& [mark, assumed] : variants)
    members.push_back(fmt::format(R"("entry": "k", "args": ["out", "i32 {}", "i32 n"], {})", mark, assumed));
  return bundle_of(R"("ptr out", "i64 n", "const i32 TILE")",
                   "__global__ void k(int* out, int mark, int n) { out[0] = mark; out[1] = n + TILE; }",
                   members);
}

inline constexpr const char* kAnyValues = R"("constants": {"TILE": "8"})";
inline constexpr const char* kNBy16 = R"("constants": {"TILE": "8"}, "hints": {"n": 16})";
inline constexpr const char* kNIsOne = R"("constants": {"TILE": "8", "n": "1"})";

struct Probe {
  Probe(Client connected, const KernelSpec& spec)
      : client(std::move(connected)), kernel(must(client.kernel(spec))), out(must(client.buffer<int>(2))) {}

  Batch batch(std::int64_t n, std::uint32_t hint = 0, int tile = 8) const {
    Batch made;
    Launch added = made.launch(kernel, out, n, tile);
    if (hint != 0) added.hint("n", hint);
    return made;
  }
  int mark_of(const Batch& launched) {
    report = run(client, launched);
    return contents(client, out)[0];
  }
  Status failure_of(const Batch& launched) { return client.submit(launched).wait(); }

  Client client;
  Kernel kernel;
  Buffer<int> out;
  BatchReport report;
};

}  // namespace gantry::testing
