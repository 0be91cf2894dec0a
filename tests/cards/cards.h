// The cards that the stand-in driver can pose as, and how a test tells it which.
#pragma once

#include <array>
#include <cstdint>

namespace gantry::stand_in {

// The figures are those of NVIDIA's table of compute capabilities, and of deviceQuery on each card. All have
// 65,536 registers in a multiprocessor, and up to 1,024 threads in a block.
struct Card {
  const char* id;
  const char* name;
  int architecture;  // 75 for sm_75.
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_per_multiprocessor;
  int shared_per_block;  // After the opt-in.
  std::uint64_t memory_bytes;
};

inline constexpr Card kM60{"m60", "Tesla M60", 52, 16, 2048, 32, 96 << 10, 48 << 10, std::uint64_t{8} << 30};
inline constexpr Card kV100{"v100",   "Tesla V100-SXM2-16GB", 70, 80, 2048, 32, 96 << 10,
                            96 << 10, std::uint64_t{16} << 30};
inline constexpr Card kT4{"t4", "Tesla T4", 75, 40, 1024, 16, 64 << 10, 64 << 10, 15'843'721'216};
inline constexpr Card kL4{"l4", "NVIDIA L4", 89, 58, 1536, 24, 100 << 10, 99 << 10, 23'612'293'120};
inline constexpr Card kRtx4090{
    "rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 1536, 24, 100 << 10, 99 << 10, 25'250'627'584};
inline constexpr Card kRtx5090{
    "rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 1536, 24, 100 << 10, 99 << 10, 33'677'180'928};
inline constexpr std::array kCards{kM60, kV100, kT4, kL4, kRtx4090, kRtx5090};

// What a context takes of the card's memory. This is an H100's figure.
inline constexpr std::uint64_t kContextBytes = std::uint64_t{528} << 20;

// The stand-in reads these environment variables.
// A Card::id.
inline constexpr const char* kCardVariable = "GANTRY_STAND_IN_CARD";
// What cuDriverGetVersion gives. Without it, or at 0, that is the toolkit's own version.
inline constexpr const char* kCudaVariable = "GANTRY_STAND_IN_CUDA";
// "default", "exclusive", "prohibited", "mps" (exclusive, behind an MPS server) or "mig".
inline constexpr const char* kModeVariable = "GANTRY_STAND_IN_MODE";
// A folder that all processes on the card share, for the next four files.
inline constexpr const char* kFolderVariable = "GANTRY_STAND_IN_FOLDER";

// Each attempt to create a context adds a byte to this file, and each living context locks one.
inline constexpr const char* kContextsFile = "contexts";
// Each module that is loaded adds a '+' to this file, and each that is unloaded a '-'.
inline constexpr const char* kModulesFile = "modules";
// Each limit that is set adds a line such as "heap 1024" or "stack 4096" to this file.
inline constexpr const char* kLimitsFile = "limits";
// If it is there, it holds the number of bytes of the card's memory that other programs have taken.
inline constexpr const char* kTakenFile = "taken";

}  // namespace gantry::stand_in
