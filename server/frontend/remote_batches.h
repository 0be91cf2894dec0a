// A gRPC client's batches and calls of models: produces them into its ring, and turns their ends into
// responses, with the bytes of host buffers going in and out. The client's Relay owns it, and only the event
// loop's thread uses it.
#pragma once

#include <deque>
#include <unordered_map>

#include "common/batch_writer.h"
#include "common/ring_producer.h"
#include "gantry/v1/session.pb.h"

namespace gantry::frontend {

class RemoteBatches {
 public:
  explicit RemoteBatches(wire::RingProducer ring) : ring_(std::move(ring)) {}

  // A batch's inputs and outputs may name only the host buffers that have been added.
  void add_host_buffer(std::uint64_t handle, Mapping memory);
  void remove_host_buffer(std::uint64_t handle) { host_buffers_.erase(handle); }

  // Submits the batch or the call. Gives false if the ring has no room yet; the same request must then come
  // again.
  bool try_submit(const v1::AttachRequest& request, TimePoint arrival);
  bool has_response() const { return in_flight() && ring_.done() > answered(); }
  // Gives the next response, if the oldest batch has ended. Large outputs take several responses.
  std::optional<v1::AttachResponse> next_response();
  bool in_flight() const { return !flights_.empty(); }
  wire::RingProducer& ring() { return ring_; }

 private:
  struct Output {
    v1::Range rest;
    std::shared_ptr<const Mapping> memory;  // The buffer may be freed before its bytes are sent.
  };
  struct Flight {
    std::uint64_t request_id = 0;
    Status refusal{};  // An empty batch or call keeps the place of one that could not be encoded.
    wire::Reply reply{};
    std::vector<std::string> findings{};  // Encoded, and one for each time that the batch has run.
    std::vector<Output> outputs{};        // The next to be sent is the last.
    bool call = false;
    std::size_t answer_sent = 0;  // How many bytes of a call's outputs have gone out.
  };

  bool try_batch(const v1::Submit& submit, TimePoint arrival, Flight& flight);
  bool try_call(const v1::Call& call, TimePoint arrival, Flight& flight);
  // Each of these adds to a response as much as it has room for, and sets `more` if some is left.
  static void add_outputs(Flight& flight, v1::Finished& finished);
  void add_answer(Flight& flight, v1::Finished& finished) const;
  Result<std::string_view> packed_items(const v1::Submit& submit);
  Result<std::span<const std::byte>> encode(const v1::Submit& submit, Flight& flight);
  Result<std::shared_ptr<const Mapping>> locate(std::uint64_t handle, std::uint64_t offset,
                                                std::uint64_t size) const;
  std::uint64_t answered() const { return ring_.submitted() - flights_.size(); }

  wire::RingProducer ring_;
  wire::BatchWriter writer_;
  std::array<std::string, wire::kKeptBatches> kept_;  // See Submit.kept.
  std::deque<Flight> flights_;
  bool inputs_stored_ = false;  // The request that waits for room has stored its inputs.
  std::unordered_map<std::uint64_t, std::shared_ptr<const Mapping>> host_buffers_;
};

}  // namespace gantry::frontend
