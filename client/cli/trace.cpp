// `gantry trace`: what the daemon does for a few seconds, as a file for Perfetto.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/trace_file.h"
#include "client/src/findings.h"
#include "client/src/internals.h"
#include "common/errors.h"
#include "common/files.h"
#include "gantry/status.h"

namespace gantry::cli {
namespace {

// The client says when it submitted, on a clock that may not be the daemon's.
std::uint64_t start_of(const v1::TracedBatch& batch) {
  constexpr std::uint64_t kHour = 3'600'000'000'000;
  const std::uint64_t submitted = batch.submitted_ns();
  return submitted != 0 && batch.taken_ns() - submitted < kHour ? submitted : batch.taken_ns();
}

bool is_pass(const v1::TracedBatch& batch) { return batch.size() != 0; }
bool is_call(const v1::TracedBatch& batch) { return batch.rows() != 0 && !is_pass(batch); }
// A station is a stream that runs a model's passes.
bool is_station(const v1::ClientInfo& client) { return client.transport() == "model"; }

std::vector<ItemProfile> items_of(const v1::TracedBatch& batch) {
  std::vector<ItemProfile> items;
  for (const v1::TracedItem& item : batch.items())
    items.push_back(detail::to_item_profile(item.profile(), item.name()));
  detail::set_shares(items);
  return items;
}

// Turns the daemon's records into a trace's events. Each client is a process.
class EventWriter {
 public:
  explicit EventWriter(TraceFile& file) : file_(file) {}

  void add(const v1::ClientInfo& client) {
    file_.name_process(client.id(), is_station(client)
                                        ? fmt::format("model {}, station", client.program())
                                        : fmt::format("{} (pid {}, {}), client", client.program(),
                                                      client.pid(), client.transport()));
    file_.name_row(client.id(), Row::kWorker, "worker");
    file_.name_row(client.id(), Row::kDevice, fmt::format("GPU {}", client.gpu()));
  }

  void add(const v1::TracedCompile& compile) {
    // A compile for `gantry warm` is no client's.
    file_.overlapping(compile.client() <= INT32_MAX ? compile.client() : 0,
                      compile.from_disk() ? "read from disk" : "compile", compile.start_ns(),
                      compile.end_ns(), {{"kernel", compile.kernel()}, {"failed", compile.failed()}});
  }

  void add(const v1::TracedBatch& batch) {
    const std::uint64_t client = batch.client();
    const std::uint64_t resolved = batch.resolved_ns();
    Event about{{"batch", batch.number()}};
    if (batch.code() != 0) about["error"] = to_string(static_cast<Code>(batch.code()));
    if (start_of(batch) < batch.taken_ns())
      file_.overlapping(client, "queued", start_of(batch), batch.taken_ns(), about);
    if (is_call(batch)) return add_call(batch, std::move(about));
    if (is_pass(batch)) about.update({{"rows", batch.rows()}, {"size", batch.size()}});
    // A batch that is refused is never resolved.
    const std::uint64_t checked = resolved != 0 ? resolved : batch.launched_ns();
    file_.slice(client, Row::kWorker, "resolve", batch.taken_ns(),
                batch.missed_ns() != 0 ? batch.missed_ns() : checked, about);
    if (batch.missed_ns() != 0)
      file_.slice(client, Row::kWorker, "wait for compile", batch.missed_ns(), checked, about);
    if (resolved == 0) return;
    if (batch.dry())
      return file_.slice(client, Row::kWorker, "prepare", resolved, batch.launched_ns(), about);
    file_.slice(client, Row::kWorker, batch.replayed() ? "replay" : "launch", resolved, batch.launched_ns(),
                about);

    about.update(
        {{"launches", batch.launches()}, {"misses", batch.misses()}, {"replayed", batch.replayed()}});
    // The device starts on the first direct launch, and not before the client's last batch has ended.
    const std::uint64_t start = std::max(batch.replayed() ? batch.launched_ns() : resolved,
                                         std::exchange(last_ends_[client], batch.ended_ns()));
    file_.batch(client, batch.kernel().empty() ? "no kernel" : batch.kernel(), start, batch.ended_ns(), about,
                items_of(batch));
  }

 private:
  using Row = TraceFile::Row;
  using Event = TraceFile::Args;

  // A client's calls overlap. One that fails in the queue never gets into a pass.
  void add_call(const v1::TracedBatch& call, Event about) {
    about.update({{"model", call.kernel()}, {"rows", call.rows()}});
    const std::uint64_t launched = call.launched_ns();
    file_.overlapping(call.client(), "wait for a pass", call.taken_ns(),
                      launched != 0 ? launched : call.ended_ns(), about);
    if (launched != 0) file_.overlapping(call.client(), "call", launched, call.ended_ns(), about);
  }

  TraceFile& file_;
  std::map<std::uint64_t, std::uint64_t> last_ends_;
};

// The daemon's numbers for stations are too large for a viewer, so they get those that follow the clients'.
void renumber_stations(v1::TraceResponse& trace) {
  std::uint64_t last = 0;
  for (const v1::ClientInfo& client : trace.clients())
    last = std::max(last, is_station(client) ? 0 : client.id());
  std::map<std::uint64_t, std::uint64_t> numbers;
  for (v1::ClientInfo& client : *trace.mutable_clients()) {
    if (is_station(client)) client.set_id(numbers.try_emplace(client.id(), ++last).first->second);
  }
  const auto follow = [&](auto& events) {
    for (auto& event : events) {
      if (const auto found = numbers.find(event.client()); found != numbers.end())
        event.set_client(found->second);
    }
  };
  follow(*trace.mutable_batches());
  follow(*trace.mutable_compiles());
}

// Time starts at the first event.
std::string to_trace_events(const v1::TraceResponse& trace) {
  std::uint64_t origin = UINT64_MAX;
  for (const v1::TracedBatch& batch : trace.batches()) origin = std::min(origin, start_of(batch));
  for (const v1::TracedCompile& compile : trace.compiles()) origin = std::min(origin, compile.start_ns());
  TraceFile file(origin);
  EventWriter writer(file);
  for (const v1::ClientInfo& client : trace.clients()) writer.add(client);
  for (const v1::TracedCompile& compile : trace.compiles()) writer.add(compile);
  for (const v1::TracedBatch& batch : trace.batches()) writer.add(batch);
  return std::move(file).finish();
}

std::string contents_of(const v1::TraceResponse& trace) {
  const std::size_t calls = std::ranges::count_if(trace.batches(), is_call);
  const std::size_t passes = std::ranges::count_if(trace.batches(), is_pass);
  std::string work = counted(trace.batches_size() - calls - passes, "batch", "batches");
  if (calls + passes > 0)
    work += fmt::format(", {}, {}", counted(calls, "call", "calls"), counted(passes, "pass", "passes"));
  return fmt::format("{} and {} of {}", work, counted(trace.compiles_size(), "compile", "compiles"),
                     counted(trace.clients_size() - std::ranges::count_if(trace.clients(), is_station),
                             "client", "clients"));
}

}  // namespace

int trace_command(const ConnectOptions& daemon, const TraceOptions& options) {
  v1::TraceResponse trace;
  Status status = detail::call_trace(daemon, std::chrono::ceil<std::chrono::milliseconds>(options.duration),
                                     [&](const v1::TraceResponse& part) { trace.MergeFrom(part); });
  renumber_stations(trace);
  if (status.ok()) status = write_file(options.output, to_trace_events(trace));
  if (!status.ok()) return complain(status);
  std::string summary =
      fmt::format("{}: {}. Open it at https://ui.perfetto.dev", options.output, contents_of(trace));
  if (trace.batches_left_out() > 0)
    summary += fmt::format("\nThe last {} did not fit; a shorter --duration has them all.",
                           counted(trace.batches_left_out(), "batch", "batches"));
  return conclude(summary);
}

}  // namespace gantry::cli
