// The safetensors file that holds the contents of a saved job's buffers.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>

#include "client/src/job_items.h"
#include "client/src/side_files.h"

namespace gantry::detail {

// It leaves out each buffer that holds only zeros, and makes no file if all do. Which buffers those are shows
// only as they are read, so the header is written last, into room that would be enough for all of them.
//
// A call of Client::save_job() owns the object, and uses it from one thread.
class JobContents {
 public:
  // `buffers` are all that add() may be given. The side files must outlive the object.
  JobContents(SideFiles& files, const std::deque<JobBuffer>& buffers);

  // Takes the piece of a buffer that starts at this offset. It must be given all pieces of one buffer, in
  // rising order, before those of the next.
  Status add(const JobBuffer& buffer, std::uint64_t offset, std::span<const std::byte> piece);
  // Completes the file. No piece may be added afterwards.
  Status commit();

  // Gives the file's path from the job's folder, or nothing if the buffer is left out.
  std::optional<std::string> path_of(const JobBuffer& buffer) const;

 private:
  // The header's entries, and the bytes that their tensors take together.
  struct Tensors {
    void add(const JobBuffer& buffer);

    JobJson entries = JobJson::object();
    std::uint64_t bytes = 0;
  };

  SideFiles& files_;
  std::uint64_t header_bytes_ = 0;
  Tensors tensors_;
  std::optional<SideFiles::Started> started_;
};

}  // namespace gantry::detail
