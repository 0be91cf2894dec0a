// Makes a kernel that was not written for PDL safe under it, by editing its PTX. Safe from any thread.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gantry/status.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// Leaves a kernel that waits already, or a target without PDL, as it is. `options` are those of a Unit.
Status insert_wait(protocol::Image& image, const protocol::CompileRequest& request,
                   const std::vector<std::string>& options, const std::filesystem::path& scratch);

}  // namespace gantry::compile
