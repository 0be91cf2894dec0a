// The call behind gantry.Client.tune().
//
// Tuning holds the client's mutex, and Python code may free a handle at any time, which takes that mutex too.
// So no Python code runs inside the call: another thread fetches its progress from a TuneMonitor.
#include "client/python/src/batch.h"
#include "client/src/access.h"
#include "gantry/tune.h"

namespace gantry::python {
namespace {

// Any thread may use it.
class TuneMonitor {
 public:
  // Gives false once stop() has been called.
  bool note(const TuneProgress& progress) {
    const std::lock_guard lock(mutex_);
    news_.push_back(progress);
    return !stopped_;
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }

  // Gives what has been noted since the last call.
  std::vector<TuneProgress> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(news_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<TuneProgress> news_;
  bool stopped_ = false;
};

nb::list take_progress(TuneMonitor& monitor) {
  nb::list news;
  for (const auto& [stage, done, total] : monitor.take())
    news.append(nb::make_tuple(to_string(stage), done, total));
  return news;
}

nb::tuple tune_batches(Connection& self, TuneMonitor& monitor, const nb::list& batches,
                       const nb::list& outputs, std::optional<double> tolerance, const nb::bytes& store_dir,
                       bool remeasure, double time_limit, double patience) {
  const auto in_milliseconds = [](double seconds) {
    return std::chrono::ceil<std::chrono::milliseconds>(from_seconds(seconds));
  };
  TuneOptions options{.tolerance = tolerance,
                      .store_dir = {store_dir.c_str(), store_dir.size()},
                      .remeasure = remeasure,
                      .time_limit = in_milliseconds(time_limit),
                      .patience = in_milliseconds(patience),
                      .progress = std::bind_front(&TuneMonitor::note, &monitor)};
  for (const nb::handle output : outputs)
    options.outputs.push_back(nb::cast<const View&>(output).contiguous_bytes("an output"));
  // Another thread may clear a batch meanwhile, so these are copies, and `kept` keeps what they use alive.
  std::vector<Batch> candidates;
  BatchBuilder kept;
  for (const nb::handle batch : batches) {
    const auto& builder = nb::cast<const BatchBuilder&>(batch);
    candidates.push_back(detail::copy_of(builder.batch));
    kept.kernels.insert(kept.kernels.end(), builder.kernels.begin(), builder.kernels.end());
    kept.memories.insert(kept.memories.end(), builder.memories.begin(), builder.memories.end());
  }

  const Tuning tuning =
      take(self.use_when_idle([&](Client& client) { return tune(client, candidates, options); }));
  nb::list results;
  for (const auto& [status, time, finalist] : tuning.candidates) {
    results.append(nb::make_tuple(static_cast<int>(status.code()), to_text(status.message()),
                                  std::chrono::duration<double>(time).count(), finalist));
  }
  return nb::make_tuple(tuning.best, results, tuning.from_store, tuning.disturbed, to_texts(tuning.warnings));
}

}  // namespace

void bind_tuning(nb::module_& module) {
  nb::class_<TuneMonitor>(module, "TuneMonitor")
      .def(nb::init<>())
      .def("take", take_progress)
      .def("stop", &TuneMonitor::stop);
  module.def("tune", tune_batches, "connection"_a, "monitor"_a, "batches"_a, "outputs"_a,
             "tolerance"_a.none(), "store_dir"_a, "remeasure"_a, "time_limit"_a, "patience"_a);
}

}  // namespace gantry::python
