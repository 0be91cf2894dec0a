// Edits a kernel's PTX so that the kernel is safe under PDL. Any thread may call these functions.
//
// ptxas assumes that nothing changes the memory behind a read-only load (ld.global.nc or ldu), and so may
// move the load above the wait, where the kernel before is still writing. It leaves ordinary loads below the
// wait.
#pragma once

#include <string_view>

#include "server/compile/unit/unit.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// The fields of a KernelDefinition with these names.
struct PdlOptions {
  bool insert_wait = false;
  bool keep_restrict = false;
};

// Whether the target, such as "sm_90" or "host", has PDL.
bool has_pdl(std::string_view target);

// Guesses from the unit's text whether the entry waits under PDL. Only the compiled code tells for certain.
bool may_wait(const Unit& unit);

// The last pass of every backend that has PTX. It takes an image with its `ptx` and `symbol`, and sets
// `waits` and `reads_grid_id`. On a target with PDL, it inserts the wait if the options ask for it and the
// entry has none, and makes the read-only loads ordinary ones if the entry waits. It gives true if it has
// changed the PTX, which the caller must then assemble again.
bool finish_ptx(protocol::Image& image, std::string_view target, const PdlOptions& options);

}  // namespace gantry::compile
