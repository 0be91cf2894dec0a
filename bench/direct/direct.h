// The baselines: recordings run by this process through the CUDA driver, as a careful user would write them.
//
// Arguments and launch configurations are built beforehand, host memory is pinned, and waits spin. One thread
// uses it all. No CUDA type appears here, so scenarios build without a toolkit.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "bench/direct/recording.h"
#include "bench/direct/waiting.h"

namespace gantry::bench {

enum class Launcher {
  kLoop,     // cuLaunchKernel for each launch.
  kPdlLoop,  // cuLaunchKernelEx for each launch that asks for PDL.
  kGraph,    // One graph, with PDL edges.
};

constexpr std::string_view to_string(Launcher launcher) {
  if (launcher == Launcher::kGraph) return "graph";
  return launcher == Launcher::kLoop ? "loop" : "pdl_loop";
}

class Program {
 public:
  virtual ~Program() = default;

  // Changes one passed parameter of a launch, patching the graph if there is one.
  virtual Status set(std::size_t item, std::size_t param, float value) = 0;
  virtual Status issue() = 0;
};

// Owns one stream, and all the memory that it has given out. It outlives its programs.
class Direct {
 public:
  // On the first GPU, for which `target` is the compiler's name. Processes that give the same folder share
  // what they compile.
  static Result<std::unique_ptr<Direct>> open(const std::string& target,
                                              const std::string& cache_folder = {});
  virtual ~Direct() = default;

  // Lets the calling thread take over from the one that opened it.
  virtual Status adopt() = 0;
  virtual bool under_mps() const = 0;
  // As in DeviceInfo.
  virtual std::uint32_t max_shared_bytes() const = 0;
  // The device memory that all processes have taken.
  virtual std::uint64_t used_bytes() const = 0;
  virtual Result<BufferView> allocate(std::size_t bytes) = 0;
  // The view's handle is its address for the CPU too.
  virtual Result<BufferView> allocate_pinned(std::size_t bytes) = 0;
  // Both wait for the copy.
  virtual Status write(BufferView to, std::span<const std::byte> bytes) = 0;
  virtual Status read(BufferView from, std::span<std::byte> bytes) = 0;

  virtual Result<std::unique_ptr<Program>> prepare(const Recording& recording, Launcher launcher) = 0;
  // Writes to pinned memory when the work issued so far has ended.
  virtual Status signal(BufferView to, std::uint64_t value) = 0;
  virtual Status synchronize() = 0;
  // Waits in the given way for the work issued so far. To spin or yield, it has the stream write a word.
  virtual Status wait(Wait how) = 0;
};

}  // namespace gantry::bench
