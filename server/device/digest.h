// Sums that show whether memory has changed, or holds NaNs, without moving it to the CPU. Both devices
// compile this header, so it includes nothing of Gantry's.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define GANTRY_ON_BOTH __host__ __device__
#else
#define GANTRY_ON_BOTH
#endif

namespace gantry::device {

// Memory to be summed. Its *digest* is the sum of the terms of its elements, and wraps around.
struct Region {
  // What the elements are. Any change of a word changes the digest. With floats, the digest depends only on
  // which of them are NaNs, and is 0 if none is.
  enum class Kind : std::uint8_t { kWords, kF16, kBf16, kF32, kF64 };

  std::uint64_t address = 0;  // A multiple of the elements' size, unless they are words.
  std::uint64_t count = 0;
  Kind kind = Kind::kWords;
};

// Mixes the bits as SplitMix64 does, so that different values never give one result.
GANTRY_ON_BOTH inline std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

// `elements` holds floats of that kind.
GANTRY_ON_BOTH inline bool is_nan(Region::Kind kind, const void* elements, std::uint64_t index) {
  if (kind == Region::Kind::kF64)
    return static_cast<const std::uint64_t*>(elements)[index] << 1 > std::uint64_t{0x7ff} << 53;
  if (kind == Region::Kind::kF32)
    return (static_cast<const std::uint32_t*>(elements)[index] & 0x7fffffff) > 0x7f800000;
  return (static_cast<const std::uint16_t*>(elements)[index] & 0x7fff) >
         (kind == Region::Kind::kF16 ? 0x7c00 : 0x7f80);
}

GANTRY_ON_BOTH inline std::uint64_t digest_term(const Region& region, std::uint64_t index) {
  const auto* elements = reinterpret_cast<const char*>(region.address);
  if (region.kind != Region::Kind::kWords)
    return is_nan(region.kind, elements, index) ? scramble(index + 1) : 0;
  std::uint64_t word = 0;
  memcpy(&word, elements + index * sizeof word, sizeof word);
  return scramble(word ^ scramble(index + 1));
}

}  // namespace gantry::device
