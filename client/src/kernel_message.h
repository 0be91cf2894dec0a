// A kernel's spec as the daemon takes it.
#pragma once

#include "client/src/source_files.h"
#include "common/utf8.h"
#include "gantry/v1/admin.pb.h"
#include "gantry/v1/session.pb.h"

namespace gantry::detail {

// A kernel whose files have been read.
struct DescribedKernel {
  v1::KernelDefinition definition{};
  HeaderSearch search{};  // For reloads.
};

// Reads the spec's source file, if it names one, and the headers.
Result<DescribedKernel> describe(KernelSpec spec);

// These two put new code into a request for a reload.
Status describe(Source source, v1::ReloadKernel& reload);
Status describe(Source source, v1::ReloadRequest& reload);

// Gives the request for a reload with this code. Only a kernel with include folders has its headers read
// again.
Result<v1::ReloadKernel> describe_reload(std::string code, const HeaderSearch& search);

}  // namespace gantry::detail
