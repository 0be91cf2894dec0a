// Turns the `args` and `hints` of a job's launch into the client library's values.
#pragma once

#include <functional>
#include <list>

#include "client/job/job.h"
#include "common/signature.h"
#include "gantry/batch.h"

namespace gantry::job {

// Holds what the Args of bytesN parameters point at, until the batch has copied it.
using ByteStore = std::list<std::vector<std::byte>>;
using FindBuffer = std::function<Result<BufferView>(const std::string&)>;

// In the order of the declaration.
Result<std::vector<Arg>> arguments(const LaunchItem& item, const Signature& signature,
                                   const FindBuffer& find_buffer, ByteStore& store);
Result<std::map<std::string, std::uint32_t>> hints(const LaunchItem& item);

Result<std::uint32_t> to_u32(std::string_view label, const Literal& literal);

}  // namespace gantry::job
