// Defines a model file's kernels in the daemon, recorded ones too, for a client that publishes the model or
// runs its batches itself.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "client/src/access.h"
#include "common/model/file.h"
#include "gantry/v1/session.pb.h"

namespace gantry::detail {

// Gives `send` each part of the bytes with its offset. One thread of the daemon takes every client's
// requests, and a part of this size holds it up for a fraction of a millisecond.
Status in_small_parts(std::span<const std::byte> bytes,
                      const std::function<Status(std::uint64_t, std::span<const std::byte>)>& send);

// The handles of a model file's kernels, which it releases when it is destroyed. A publication in progress or
// a LoadedModel owns it, and the client's thread uses it. The file must outlive it.
class ModelKernels {
 public:
  ModelKernels(std::shared_ptr<ClientState> client, const model::File& file)
      : client_(std::move(client)), file_(file) {}

  // Defines each of the file's kernels, and gives their handles in the file's order.
  Result<std::vector<std::uint64_t>> define_all();

 private:
  Result<v1::AttachResponse> define_plain(int index);
  Result<v1::AttachResponse> define_recorded(int index);
  Status upload(const std::string& code);

  std::shared_ptr<ClientState> client_;
  const model::File& file_;
  std::deque<KernelState> owners_;
  std::map<std::uint32_t, std::string> digests_;  // Of recorded code, by its index in the file.
};

}  // namespace gantry::detail
