// The worker's part of `gantry trace`.
#pragma once

#include "common/ring_consumer.h"
#include "gantry/v1/batch.pb.h"
#include "server/metrics/trace_area.h"
#include "server/worker/plan/plan.h"

namespace gantry::worker {

// Records the times of one client's batches. A Lane owns one while a trace is on, and only the dispatch
// thread uses it.
class LaneTrace {
 public:
  LaneTrace(metrics::TraceArea& area, std::uint64_t client) : area_(area), client_(client) {}

  // Starts the record of a batch that the lane takes from its ring.
  void taken(const wire::RingConsumer& ring, std::uint64_t number, TimePoint now);
  // Each of these notes a step of the batch that was taken last.
  void missed();
  void resolved(const Plan& plan, std::uint32_t flags);
  void replayed();
  // `ended` is when the last item of the findings' profile ended.
  void profiled(const v1::Findings& findings, TimePoint ended);
  void failed(Code code);
  void launched();

  // Notes the end of any batch in flight.
  void ended(std::uint64_t number, TimePoint now);

  // These two note that a call's first rows are about to run, and that it has ended.
  void called(std::uint64_t number, const std::string& model, std::uint32_t rows);
  void answered(std::uint64_t number, Code code, TimePoint now);
  // Says that the next batch is a pass of this model.
  void label_next(const std::string& model, std::uint32_t rows, std::uint32_t size) {
    pass_ = {model, rows, size};
  }

 private:
  metrics::TraceArea& area_;
  std::uint64_t client_;
  struct Pass {
    std::string model;
    std::uint32_t rows = 0;
    std::uint32_t size = 0;
  } pass_;
  // This record takes what is said of a batch that came before the trace, or after the area was full.
  metrics::BatchRecord unrecorded_{};
  metrics::BatchRecord* current_ = &unrecorded_;
  std::array<metrics::BatchRecord*, wire::kSlots> in_flight_{};
};

}  // namespace gantry::worker
