// What gantry-compiler gives up before it looks at a kernel's source. Call these once, from the only thread,
// in this order.
#pragma once

#include <cstdint>
#include <filesystem>

#include "gantry/status.h"
#include "server/protocol/compile.pb.h"

namespace gantry::compile {

// Leaves the process the system's folders and the request's compiler to read, and `scratch` to write and
// work in.
Status confine_files(const protocol::CompileRequest& request, const std::filesystem::path& scratch);

// Ends this process, and its group if it leads one, once the other end of `socket` is closed.
void die_with_peer(int socket);

// Compilers tend to crash when an allocation fails. `report` then runs, in the signal handler, and the
// process exits.
Status limit_memory(std::uint64_t bytes, void (*report)());

}  // namespace gantry::compile
