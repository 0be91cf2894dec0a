// A recording's items with everything that the driver needs for them made ready.
#pragma once

#include <cstdint>
#include <vector>

#include "bench/direct/direct.h"
#include "server/device/cuda/driver.h"

namespace gantry::bench {

class CudaProgram final : public Program {
 public:
  CudaProgram(const device::Driver& cu, CUstream stream) : cu_(cu), stream_(stream) {}
  CudaProgram(const CudaProgram&) = delete;
  ~CudaProgram() override;

  void add_copy(const RecordedCopy& copy) { steps_.emplace_back().copy = copy; }
  void add_launch(const RecordedLaunch& launch, CUfunction function, std::vector<std::uint64_t> params,
                  bool pdl);
  // From then on, issue() launches the graph.
  Status build_graph();

  Status set(std::size_t item, std::size_t param, float value) override;
  Status issue() override;

 private:
  struct Step {
    CUfunction function = nullptr;  // Null for a copy.
    CUlaunchConfig config{};
    std::vector<std::uint64_t> params;
    std::vector<void*> pointers;
    RecordedCopy copy;
    CUgraphNode node = nullptr;
  };

  CUresult enqueue(Step& step) const;
  Status capture();

  const device::Driver& cu_;
  CUstream stream_;
  CUlaunchAttribute pdl_{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                         .pad = {},
                         .value = {.programmaticStreamSerializationAllowed = 1}};
  std::vector<Step> steps_;
  CUgraph graph_ = nullptr;
  CUgraphExec exec_ = nullptr;
};

}  // namespace gantry::bench
