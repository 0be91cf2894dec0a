// Turns the `args` and `hints` of a job's launch into the client library's values.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "client/job/job.h"
#include "common/signature.h"
#include "gantry/batch.h"

namespace gantry::job {

// Holds what bytesN and tensor arguments point into, so it must outlive their use.
struct ArgumentStore {
  std::list<std::vector<std::byte>> bytes;
  std::list<Struct> structs;
  std::deque<Tensor> tensors;
};
// Gives a whole buffer, with its element type if that is known.
using FindBuffer = std::function<Result<BufferView>(const std::string&)>;

// Gives the launch's arguments in the order of the declaration.
Result<std::vector<Arg>> arguments(const LaunchItem& item, const Signature& signature,
                                   const FindBuffer& find_buffer, ArgumentStore& store);
Result<std::map<std::string, std::uint32_t>> hints(const LaunchItem& item);

// Gives the rest of the pointer's buffer from its offset on, with the pointer's type if it has one.
Result<BufferView> view_of(const Pointer& pointer, const FindBuffer& find_buffer);

// An error starts with `label`.
Result<std::uint32_t> to_u32(std::string_view label, const Literal& literal);

// Gives the rest of a view from `offset` on. The daemon refuses an offset past the end.
BufferView from_offset(BufferView whole, std::uint64_t offset);

}  // namespace gantry::job
