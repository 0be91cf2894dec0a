// One measured step, as a client process passes it on.
#pragma once

#include <cstdint>

#include "gantry/status.h"

namespace gantry::load {

enum class SampleKind : std::uint8_t { kHit, kMiss, kUnreported, kEviction };

struct Sample {
  // When it should have been sent, from the end of the warm-up. The other two count from then.
  std::int64_t due_ns = 0;
  std::int64_t sent_ns = 0;
  std::int64_t latency_ns = 0;
  // Its place in the mix.
  std::uint32_t step = 0;
  Code code = Code::kOk;
  SampleKind kind = SampleKind::kUnreported;
  std::uint16_t replayed = 0;
};

}  // namespace gantry::load
