#include "bench/calls/graph_caller.h"

#include <algorithm>
#include <cstring>

#include "bench/scenarios/forward_work.h"
#include "common/errors.h"

namespace gantry::bench {

Result<std::shared_ptr<GraphCaller>> GraphCaller::open(Direct& direct, std::span<const std::size_t> sizes) {
  auto caller = std::make_shared<GraphCaller>(direct);
  GANTRY_TRY(move_into(caller->memory_, allocate_network(direct, example::Weights::seeded(1), sizes.back())));
  const auto kernels = example::kernel_specs();
  for (const std::size_t size : sizes) {
    const example::Rung rung = example::pooled_rung_of(size, direct.max_shared_bytes());
    for (const Copies copies : {Copies::kNone, Copies::kInByKernel}) {
      GANTRY_TRY(
          move_into(caller->graphs_[{copies, size}],
                    direct.prepare(record_pass(kernels, caller->memory_, rung, copies), Launcher::kGraph)));
    }
  }
  GANTRY_TRY(direct.synchronize());
  return caller;
}

Status GraphCaller::call(Questions& questions, const PassWay& way) {
  const std::size_t rows = questions.positions().size();
  std::ranges::copy(questions.positions(),
                    reinterpret_cast<example::Position*>(address_of(memory_.host_positions)));
  AwaitedOutputs outputs;
  outputs.expect(memory_.host_evaluations, rows);
  GANTRY_TRY(graphs_.at({way.copies, rows})->issue());
  GANTRY_TRY(way.on_outputs ? watch_until([&] { return outputs.arrived(); }, way.wait)
                            : direct_.wait(way.wait));
  std::memcpy(questions.outputs().data(), reinterpret_cast<const void*>(address_of(memory_.host_evaluations)),
              questions.outputs().size());
  return {};
}

}  // namespace gantry::bench
