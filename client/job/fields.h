// Lays out the structs of a job as a C compiler does: each field at the next multiple of its own size.
#pragma once

#include <functional>

#include "client/job/job.h"

namespace gantry::job {

using FindTarget = std::function<Result<BufferView>(const Pointer&)>;

// Unless it is packed, the struct ends with the padding that makes its size a multiple of its widest field's.
// An error names the field.
Result<Struct> lay_out(const Fields& given, const FindTarget& find_target);

}  // namespace gantry::job
