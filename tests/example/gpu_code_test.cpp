// What the kernels compile to for an H100. It needs a CUDA toolkit, and no GPU.
#include <set>

#include "bench/direct/pass_way.h"
#include "bench/direct/variants.h"
#include "client/examples/forward.h"
#include "server/compile/compile.h"
#include "tests/support/status_matchers.h"

namespace gantry::example {
namespace {

using testing::HasSubstr;

class GpuCode : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto version = compile::compiler_version("sm_90"); !version.ok())
      GTEST_SKIP() << version.status().message();
  }

  const protocol::Image& image_of(const bench::RecordedLaunch& launch) const {
    return variants_.image(must(bench::resolve(launch, variants_.target())));
  }

  // The variants of each entry that a pass uses.
  std::map<std::string, std::set<const protocol::Image*>> images_of(const Rung& rung) {
    Memory memory;
    for (const auto& [view, bytes] : device_buffers(memory, rung.positions)) *view = {256, 0, bytes};
    bench::Recording recording;
    add_forward_pass(recording, kernels_, memory, rung);
    EXPECT_OK(variants_.add(recording));
    std::map<std::string, std::set<const protocol::Image*>> images;
    for (const auto& item : recording.items()) {
      if (const auto* launch = std::get_if<bench::RecordedLaunch>(&item)) {
        images[launch->kernel->entry].insert(&image_of(*launch));
      }
    }
    return images;
  }

  Kernels<KernelSpec> kernels_ = kernel_specs();
  bench::Variants variants_{"sm_90"};
};

TEST_F(GpuCode, EveryKernelWaitsAndTheHeavyOnesUseTensorCores) {
  for (const Rung& rung : {kLadder.front(), kLadder.back()}) {
    const auto entries = images_of(rung);
    ASSERT_EQ(entries.size(), 5);
    for (const auto& [entry, images] : entries) {
      SCOPED_TRACE(entry);
      for (const protocol::Image* image : images) {
        const auto has = [&](std::string_view text) { return image->ptx().find(text) != std::string::npos; };
        EXPECT_TRUE(image->waits());
        EXPECT_TRUE(has("griddepcontrol.launch_dependents"));
        EXPECT_EQ(has("mma.sync"), entry == "linear" || entry == "attention");
        EXPECT_EQ(has("cp.async.cg"), entry == "linear");
        // A load through the read-only cache may move above the wait.
        EXPECT_FALSE(has("ld.global.nc"));
      }
    }
  }
}

TEST_F(GpuCode, TheBaselinesCopyKernelsOverlapTheirNeighboursAndWait) {
  Memory memory;
  memory.host_positions = memory.host_evaluations = {256};
  for (const auto& [view, bytes] : device_buffers(memory, 1)) *view = {256, 0, bytes};
  const bench::Recording pass =
      bench::record_pass(kernels_, memory, kLadder.front(), bench::Copies::kByKernels);
  ASSERT_OK(variants_.add(pass));
  ASSERT_EQ(pass.items().size(), 53);
  for (const auto& item : pass.items()) {
    const auto& launch = std::get<bench::RecordedLaunch>(item);
    EXPECT_EQ(launch.overlaps, &item != &pass.items().front());
    EXPECT_TRUE(image_of(launch).waits());
    EXPECT_THAT(image_of(launch).ptx(), Not(HasSubstr("ld.global.nc")));
  }
}

TEST_F(GpuCode, HintsDecideHowWideLoadsAre) {
  const auto ptx_at = [&](std::uint64_t address) {
    const BufferView view{address};
    bench::Recording recording;
    recording.launch(kernels_.layer_norm, view, view, view, view, kTokens);
    EXPECT_OK(variants_.add(recording));
    return image_of(std::get<bench::RecordedLaunch>(recording.items()[0])).ptx();
  };
  EXPECT_THAT(ptx_at(256), HasSubstr("ld.global.v4"));
  EXPECT_THAT(ptx_at(258), Not(HasSubstr("ld.global.v4")));
}

}  // namespace
}  // namespace gantry::example
