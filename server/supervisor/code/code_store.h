// The recorded code that the daemon holds, and its way in. Only the event loop's thread uses these classes.
#pragma once

#include <map>
#include <memory>

#include "common/channel.h"
#include "common/module/code.h"
#include "common/sha256.h"
#include "server/protocol/worker.pb.h"

namespace gantry::supervisor {

// One block of recorded code, as common/model/recorded_code.h describes it. It never changes, and the
// definitions of its kernels share it.
struct StoredCode {
  protocol::RecordedCode description;
  SharedDescriptor memory;  // Sealed, so that no worker can change what another will load.
  module::Architecture architecture;
};

using SharedCode = std::shared_ptr<const StoredCode>;

// Finds code by its digest, for as long as anything else holds it. An identity finds only what it has
// uploaded, so it cannot learn what others run. Services owns the store, which outlives all code.
class CodeStore {
 public:
  // Gives null if the identity has no such code.
  SharedCode find(const std::string& identity, const std::string& digest) const;
  // Gives the code that the store has with the same digest, if it has any, and else this code.
  SharedCode add(const std::string& identity, StoredCode code);

  std::uint64_t held_bytes() const { return held_bytes_; }
  // The bytes of all the code that has ever been added.
  std::uint64_t uploaded_bytes() const { return uploaded_bytes_; }

 private:
  std::map<std::pair<std::string, std::string>, std::weak_ptr<const StoredCode>> by_identity_and_digest_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t uploaded_bytes_ = 0;
};

// Puts the chunks of one block together, and hashes them as they come. The uploading client's Kernels own it.
class CodeUpload {
 public:
  // Gives RESOURCE_EXHAUSTED if the daemon has no room for code of that size.
  static Result<CodeUpload> start(std::uint64_t size);

  // Takes the next chunk. After an error, the upload is of no further use.
  Status add(const v1::CodeChunk& chunk);
  bool is_whole() const { return received_ == size_; }
  // Seals the whole code, and checks that it holds a cubin.
  Result<StoredCode> finish() &&;

 private:
  CodeUpload(Descriptor memory, std::uint64_t size) : memory_(std::move(memory)), size_(size) {}

  Descriptor memory_;
  std::uint64_t size_;
  std::uint64_t received_ = 0;
  Sha256 checksum_;
};

}  // namespace gantry::supervisor
