// The boundary between the host device and a compiled kernel. Both sides include this file.
// All threads of a block run on one OS thread, and take turns only inside the calls of Block.
#pragma once

namespace gantry_host {

inline constexpr unsigned kAbiVersion = 1;
inline constexpr unsigned kWarpSize = 32;

struct Index {
  unsigned x, y, z;
};

struct Exchanged {
  unsigned long long value;  // What the source lane gave, or zero if it took no part.
  unsigned ballot;           // The lanes that gave a value other than zero.
};

// The running block, and what the device does for its threads. Nothing waits for a thread that has exited.
struct Block {
  Index index;
  Index size;
  Index grid;
  const void* params;
  const unsigned* param_offsets;

  // Returns how many threads voted true.
  unsigned (*barrier)(Block* block, bool vote);
  // Waits for the lanes of `mask`.
  Exchanged (*exchange)(Block* block, unsigned mask, unsigned long long value, unsigned source_lane);
  // The lanes that reach the same `site` before the block has to wait for one of them.
  unsigned (*converge)(Block* block, unsigned site);
  long long (*nanoseconds)();
  void (*sleep)(unsigned nanoseconds);
  void (*trap)(Block* block);
};

struct Facts {
  unsigned max_threads;
  unsigned static_shared_bytes;
};

// What a module exports.
struct Kernel {
  unsigned abi_version;
  const Facts* facts;
  void (*run_thread)(Block* block, const Index* thread);
};

}  // namespace gantry_host
