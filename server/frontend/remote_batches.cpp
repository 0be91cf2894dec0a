#include "server/frontend/remote_batches.h"

#include "common/bytes.h"
#include "common/handle.h"
#include "common/messages.h"
#include "common/report_format.h"
#include "common/text.h"
#include "server/frontend/encode_items.h"

namespace gantry::frontend {
namespace {

// What a chunk adds to a message beside its bytes.
constexpr std::size_t kChunkOverhead = 32;

// `allowed` is a request's start_within_us.
TimePoint deadline_of(std::uint64_t allowed, TimePoint arrival) {
  constexpr std::chrono::microseconds kUnit(1);
  if (allowed == 0 || std::cmp_greater_equal(allowed, (TimePoint::max() - arrival) / kUnit))
    return TimePoint::max();
  // A client whose deadline has passed sends 1.
  return arrival + static_cast<std::int64_t>(allowed - 1) * kUnit;
}

void describe(const BatchReport& report, v1::Finished& finished) {
  finished.set_replayed(report.replayed);
  for (const auto& [buffer, number] : report.generations) (*finished.mutable_generations())[buffer] = number;
  for (const LaunchReport& launch : report.launches) {
    v1::LaunchReport& message = *finished.add_launches();
    message.set_resolved(to_message(launch.resolved));
    message.set_pdl(launch.pdl);
    message.mutable_hints()->Add(launch.hints.begin(), launch.hints.end());
  }
}

// A batch that has run again after a fault has the findings of its last run, with what all runs printed.
void add_findings(const std::string& encoded, v1::Finished& finished) {
  v1::Findings found;
  if (!found.ParseFromString(encoded)) return;
  found.mutable_printed()->insert(0, finished.findings().printed());
  *finished.mutable_findings() = std::move(found);
}

}  // namespace

void RemoteBatches::add_host_buffer(std::uint64_t handle, Mapping memory) {
  host_buffers_[handle] = std::make_shared<const Mapping>(std::move(memory));
}

Result<std::shared_ptr<const Mapping>> RemoteBatches::locate(std::uint64_t handle, std::uint64_t offset,
                                                             std::uint64_t size) const {
  const auto found = host_buffers_.find(handle);
  if (found == host_buffers_.end()) return unknown_handle("host buffer", Handle(handle));
  GANTRY_TRY(check_range(offset, size, found->second->bytes().size()));
  return found->second;
}

Result<std::string_view> RemoteBatches::packed_items(const v1::Submit& submit) {
  if (submit.kept() == 0) return std::string_view(submit.packed());
  if (submit.kept() > kept_.size())
    return invalid("kept is {}, but the last place is {}", submit.kept(), kept_.size());
  if (submit.packed().size() > wire::kMaxKeptBytes)
    return invalid("a batch of {} bytes cannot be kept; the most is {}", submit.packed().size(),
                   wire::kMaxKeptBytes);
  std::string& place = kept_[submit.kept() - 1];
  if (!submit.packed().empty()) place = submit.packed();
  if (place.empty()) return invalid("no batch is kept in place {}", submit.kept());
  return std::string_view(place);
}

Result<std::span<const std::byte>> RemoteBatches::encode(const v1::Submit& submit, Flight& flight) {
  const auto packed = packed_items(submit);
  GANTRY_TRY(packed);
  if (!packed->empty() && !submit.items().empty())
    return invalid("a batch has either items or packed, not both");
  GANTRY_TRY(encode_items(submit, writer_));
  GANTRY_TRY(wire::check_batch_size(packed->size()));
  for (const v1::Chunk& input : submit.inputs()) {
    GANTRY_TRY(within("input", locate(input.buffer(), input.offset(), input.data().size()).status()));
  }
  std::vector<Output> outputs;
  for (const v1::Range& range : submit.outputs()) {
    auto memory = locate(range.buffer(), range.offset(), range.size());
    if (!memory.ok()) return within("output", memory.status());
    outputs.push_back({range, std::move(memory).value()});
  }
  flight.outputs.assign(outputs.rbegin(), outputs.rend());
  if (!std::exchange(inputs_stored_, true)) {
    for (const v1::Chunk& input : submit.inputs()) {
      copy_span(bytes_of(input.data()), host_buffers_.at(input.buffer())->bytes().data() + input.offset());
    }
  }
  return packed->empty() ? writer_.bytes() : bytes_of(*packed);
}

bool RemoteBatches::try_submit(const v1::AttachRequest& request, TimePoint arrival) {
  Flight flight{.request_id = request.id(), .call = request.has_call()};
  if (!(flight.call ? try_call(request.call(), arrival, flight)
                    : try_batch(request.submit(), arrival, flight)))
    return false;
  flights_.push_back(std::move(flight));
  return true;
}

// The worker checks a call against its model, as it must for a client on shared memory.
bool RemoteBatches::try_call(const v1::Call& call, TimePoint arrival, Flight& flight) {
  flight.refusal = wire::check_call_size(call.inputs().size(), call.output_bytes());
  if (!flight.refusal.ok()) return ring_.try_call({}, answered(), arrival);
  const std::span<const std::byte> inputs = bytes_of(call.inputs());
  return ring_.try_call({.model = call.model(),
                         .rows = call.rows(),
                         .size = call.size(),
                         .inputs = {&inputs, 1},
                         .output_bytes = call.output_bytes(),
                         .deadline = deadline_of(call.start_within_us(), arrival)},
                        answered(), arrival);
}

bool RemoteBatches::try_batch(const v1::Submit& submit, TimePoint arrival, Flight& flight) {
  const auto items = encode(submit, flight);
  flight.refusal = items.status();
  const std::uint32_t flags =
      (submit.report() ? wire::kReport : 0U) | (submit.specialize() ? wire::kSpecialize : 0U) |
      (submit.safe_to_retry() ? wire::kSafeToRetry : 0U) | (submit.prepare() ? wire::kPrepare : 0U) |
      (submit.profile() ? wire::kProfile : 0U);
  if (!ring_.try_submit(items.ok() ? *items : std::span<const std::byte>(), flags, submit.seen_abort(),
                        answered(), deadline_of(submit.start_within_us(), arrival), arrival))
    return false;
  inputs_stored_ = false;
  return true;
}

void RemoteBatches::add_outputs(Flight& flight, v1::Finished& finished) {
  for (std::size_t room = wire::kMaxChunkBytes; !flight.outputs.empty() && room > kChunkOverhead;) {
    auto& [rest, memory] = flight.outputs.back();
    const std::size_t size = std::min(rest.size(), room - kChunkOverhead);
    v1::Chunk& chunk = *finished.add_outputs();
    chunk.set_buffer(rest.buffer());
    chunk.set_offset(rest.offset());
    chunk.set_data(std::string(text_of(memory->bytes().subspan(rest.offset(), size))));
    rest.set_offset(rest.offset() + size);
    rest.set_size(rest.size() - size);
    room -= size + kChunkOverhead;
    if (rest.size() == 0) flight.outputs.pop_back();
  }
  finished.set_more(!flight.outputs.empty());
}

void RemoteBatches::add_answer(Flight& flight, v1::Finished& finished) const {
  const wire::CallAnswer answer = ring_.answer(finished.number());
  const std::string_view part = text_of(answer.outputs).substr(flight.answer_sent, wire::kMaxChunkBytes);
  finished.mutable_answer()->set_outputs(part.data(), part.size());
  finished.mutable_answer()->set_generation(answer.generation);
  flight.answer_sent += part.size();
  finished.set_more(flight.answer_sent < answer.outputs.size());
}

std::optional<v1::AttachResponse> RemoteBatches::next_response() {
  const bool ended = has_response();
  const std::uint64_t number = answered() + 1;
  // Replies are read even if no batch has ended, since the replies of a dead worker may take the room that a
  // retry needs.
  while (auto reply = ring_.next_reply()) {
    const std::uint64_t index = reply->number - number;
    if (index >= flights_.size()) continue;
    if (reply->has_findings) {
      flights_[index].findings.push_back(std::move(reply->payload));
    } else {
      flights_[index].reply = std::move(*reply);
    }
  }
  if (!ended) return std::nullopt;

  Flight& flight = flights_.front();
  v1::AttachResponse response;
  response.set_id(flight.request_id);
  v1::Finished& finished = *response.mutable_finished();
  finished.set_number(number);
  const Code code = flight.reply.code;
  const std::string& payload = flight.reply.payload;
  if (!flight.call) add_outputs(flight, finished);
  if (flight.call && flight.refusal.ok() && code == Code::kOk) add_answer(flight, finished);
  if (finished.more()) return response;

  set_error(response, flight.refusal.ok() && code != Code::kOk ? Status(code, payload) : flight.refusal);
  if (!response.has_error() && !flight.call) describe(wire::read_report(payload), finished);
  for (const std::string& run : flight.findings) add_findings(run, finished);
  flights_.pop_front();
  return response;
}

}  // namespace gantry::frontend
