#include "client/python/src/ticket.h"

#include "client/src/access.h"

namespace gantry::python {
namespace {

constexpr std::chrono::nanoseconds kForever = std::chrono::nanoseconds::max();

struct Reading {
  explicit Reading(BatchBuilder& read) : batch(read) { ++batch.readers; }
  ~Reading() { --batch.readers; }
  BatchBuilder& batch;
};

void wait_or_raise(PendingBatch& ticket, std::optional<double> timeout) {
  if (ticket.wait_for(timeout ? from_seconds(*timeout) : kForever)) return;
  PyErr_SetString(PyExc_TimeoutError,
                  ticket.is_call() ? "the call has not ended" : "the batch has not ended");
  throw nb::python_error();
}

nb::object to_item(const ItemProfile& item, const nb::object& type) {
  using Seconds = std::chrono::duration<double>;
  const auto extents = [](Dim3 sizes) { return nb::make_tuple(sizes.x, sizes.y, sizes.z); };
  return type(item.index, to_text(item.name), Seconds(item.start).count(), Seconds(item.time).count(),
              item.share, extents(item.grid), extents(item.block), item.shared_bytes, item.registers,
              item.occupancy);
}

}  // namespace

PendingBatch::PendingBatch(Connection& connection, BatchBuilder& batch, bool reported, const Start& start)
    : connection_(connection.shared_from_this()) {
  if (const auto& state = detail::Access::state(batch.batch)) check(state->mistake);
  if (reported) kernels_ = batch.kernels;
  const Reading reading(batch);
  ticket_ =
      connection.use([&](Client& client) { return std::make_unique<Ticket>(start(client, batch.batch)); });
}

PendingBatch::PendingBatch(Connection& connection, nb::object outputs, const std::function<Ticket()>& submit)
    : connection_(connection.shared_from_this()),
      outputs_(std::move(outputs)),
      ticket_(connection.use([&](Client& /*client*/) { return std::make_unique<Ticket>(submit()); })) {}

PendingBatch::~PendingBatch() {
  if (ticket_ && !outcome_) connection_->release(ticket_.release());
}

bool PendingBatch::wait_for(std::chrono::nanoseconds timeout) {
  while (!outcome_) {
    const auto slice = std::min<std::chrono::nanoseconds>(timeout, kWaitSlice);
    if (auto outcome = connection_->locked([&] { return ticket_->wait_for(slice); })) {
      outcome_ = std::move(outcome);
      break;
    }
    handle_signals();
    timeout -= slice;
    if (timeout.count() == 0) return false;
  }
  if (outcome_->ok()) return true;
  Failure failure(*outcome_);
  failure.printed = ticket_->report().printed;
  failure.warnings = ticket_->report().warnings;
  throw Failure(std::move(failure));
}

const BatchReport& PendingBatch::report_so_far() const {
  static const BatchReport kNone;
  return outcome_ ? ticket_->report() : kNone;
}

nb::object PendingBatch::report() {
  if (!kernels_) throw Failure({Code::kFailedPrecondition, "the batch was submitted without report=True"});
  wait_for(kForever);
  const nb::module_ values = nb::module_::import_("gantry._values");
  const BatchReport& report = ticket_->report();
  nb::list launches;
  for (const LaunchReport& launch : report.launches) {
    const auto& params = nb::cast<const KernelHandle&>(kernels_->at(launches.size())).signature.params();
    std::map<std::string, std::uint32_t> hints;
    for (std::size_t i = 0; i < std::min(params.size(), launch.hints.size()); ++i) {
      if (launch.hints[i] != 0) hints[params[i].name] = launch.hints[i];
    }
    launches.append(values.attr("LaunchReport")(to_string(launch.resolved), hints, launch.pdl));
  }
  nb::list profile;
  for (const ItemProfile& item : report.profile) profile.append(to_item(item, values.attr("ItemProfile")));
  return values.attr("Report")(launches, report.replayed, profile, to_text(to_string(report.profile)),
                               to_text(report.printed), to_texts(report.warnings));
}

std::uint64_t PendingBatch::generation(const Opened& opened) {
  wait_for(kForever);
  if (opened.memory->connection != connection_)
    throw Failure(invalid("another client opened the published buffer"));
  return connection_->locked([&] { return ticket_->generation(*opened.published); });
}

void bind_ticket(nb::module_& module) {
  nb::class_<PendingBatch>(module, "Ticket", "The outcome, now or later, of a submitted batch.")
      .def("wait", wait_or_raise, "timeout"_a = nb::none())
      .def("poll", [](PendingBatch& ticket) { return ticket.wait_for({}); })
      .def("_model_generation", &PendingBatch::model_generation)
      .def("report", &PendingBatch::report)
      .def_prop_ro("printed",
                   [](const PendingBatch& ticket) { return to_text(ticket.report_so_far().printed); })
      .def_prop_ro("warnings",
                   [](const PendingBatch& ticket) { return to_texts(ticket.report_so_far().warnings); })
      .def(
          "generation",
          [](PendingBatch& ticket, nb::handle published) {
            const Opened* opened = nullptr;
            if (!nb::try_cast(nb::getattr(published, "_opened", published), opened) || opened == nullptr)
              wrong_type("generation", "what Client.open() gives", published);
            return ticket.generation(*opened);
          },
          "published"_a);
}

}  // namespace gantry::python
