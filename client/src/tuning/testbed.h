// Where candidates run: a second client, in a domain of its own, with copies of a workload's kernels and
// buffers. A fault there reaches no other client, and the user's buffers are only read.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "client/src/tuning/comparison.h"
#include "client/src/tuning/workload.h"
#include "common/clock.h"

namespace gantry::tuning {

// tune() owns it, and its thread uses it. Methods take the index of a candidate that was built without a
// mistake.
//
// A method that gives a Trial keeps two kinds of error apart. The Trial's error is the candidate's, and the
// testbed goes on. The Result's error is the testbed's, such as a lost daemon, and ends the tuning.
class Testbed {
 public:
  struct Trial {
    Status status{};
    Duration time{};  // From submit to done.
  };

  // The workload and the options must outlive the testbed. Nothing else works before open() has succeeded.
  Testbed(const Workload& workload, const TuneOptions& options) : workload_(workload), options_(options) {}

  // Connects to the user's daemon and device, and copies the kernels and what the buffers hold.
  Status open(Client& user);

  // Has the daemon start to compile the candidate's variants, and does not wait for them.
  void start_compiling(std::size_t candidate);
  // Waits for the candidate's variants, validates its items, and builds its graph.
  Result<Trial> prepare(std::size_t candidate);
  // Runs the candidate on the original contents, and compares its outputs with those of the first that ran.
  Result<Trial> check(std::size_t candidate);
  // Whether that first candidate changed any of the outputs. If it did not, check() proves little.
  bool outputs_changed() const { return outputs_changed_; }

  // Gets ready for run(), after the last check().
  Status start_timing();
  // Restores what the checked candidates write, and runs the candidate once.
  Result<Trial> run(std::size_t candidate);
  // Whether another client has used the device since the last call.
  Result<bool> was_disturbed();

 private:
  // The smallest range that holds some bytes of a buffer.
  struct Extent {
    std::uint64_t begin = UINT64_MAX;
    std::uint64_t end = 0;

    bool empty() const { return begin >= end; }
    void include(const Extent& other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
  };

  // The copy of one buffer. That of a published buffer is the same memory, and has only an owner.
  struct Copy {
    UntypedBuffer owner;
    // The user's contents lie in this process, where no kernel that writes out of bounds can reach them.
    std::vector<std::byte> original;
    std::vector<std::byte> first_result;  // It is empty if the first candidate left the buffer as it was.
    std::optional<ExpectedOutput> expected;
    Extent dirty;         // Where the copy now differs from the original.
    Extent written;       // Where any candidate that passed its check has made it differ.
    UntypedBuffer spare;  // The original bytes of `written`, on the device.
  };

  using OnPiece = std::function<void(std::uint64_t offset, std::span<const std::byte> piece)>;

  Status copy_buffer(Client& user, const UsedBuffer& buffer, Copy& copy);
  Status store_addresses(const UsedBuffer& buffer, Copy& copy);
  Status upload(std::span<const std::byte> bytes, BufferView to);
  Status download(BufferView from, const OnPiece& on_piece);
  Status restore_originals();
  void mark_all_dirty();
  Status keep_as_expected(const UsedBuffer& buffer, Copy& copy);
  Ticket submit(std::string_view items, std::uint32_t flags);
  Result<Trial> attempt(std::size_t candidate, std::uint32_t flags);

  const Workload& workload_;
  const TuneOptions& options_;
  std::vector<Kernel> kernels_;
  std::deque<Copy> copies_;
  HostBuffer<std::byte> staging_;
  // The client is destroyed before its handles, which saves a request for each.
  std::optional<Client> client_;
  std::vector<std::string> items_;  // Of each candidate, with this client's handles.
  Batch restoring_;
  bool has_expected_ = false;
  bool outputs_changed_ = false;
};

}  // namespace gantry::tuning
