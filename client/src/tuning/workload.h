// What is to be tuned, as plain data that names nothing of the client that it came from.
//
// A kernel's or a buffer's *number* is 1 plus its index here, and follows from the order in which the
// candidates use them. So the same work gives the same workload in any process.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/batch_format.h"
#include "gantry/tune.h"
#include "gantry/v1/session.pb.h"

namespace gantry::tuning {

struct UsedBuffer {
  std::uint64_t original = 0;  // Its handle in the client.
  std::string name{};          // What messages call it.
  std::uint64_t size = 0;
  // The type of its elements, from its label or else from the parameters that it is passed for.
  std::optional<ScalarType> type{};
  bool host = false;
  // The request that opens it, if it is published.
  std::optional<v1::OpenPublished> published{};
  // The addresses that earlier batches have stored in it, by offset. Each target is a buffer's number.
  std::map<std::uint64_t, wire::Place> addresses{};
  // The parts of it that candidates must agree on. Their handles are unused.
  std::vector<BufferView> outputs{};
};

// tune() owns it, and its thread uses it.
struct Workload {
  // Reads what the client knows of the candidates' kernels and buffers. It sends no request.
  static Result<Workload> describe(Client& client, std::span<const Batch> candidates,
                                   std::span<const BufferView> outputs);

  // Gives a digest, in hexadecimal, of all that a result depends on apart from what the buffers hold.
  std::string key(const DeviceInfo& device, const TuneOptions& options) const;

  std::vector<v1::KernelDefinition> kernels{};
  std::vector<UsedBuffer> buffers{};
  // Each candidate's encoded items, with numbers for handles, or the mistake that was made in building it.
  std::vector<Result<std::string>> candidates{};
};

}  // namespace gantry::tuning
