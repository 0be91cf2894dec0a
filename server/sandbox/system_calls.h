// Takes away the system calls that a process which only computes has no use for, with seccomp.
//
// It is for good, and holds for the calling thread and those that it starts afterwards.
#pragma once

#include "gantry/status.h"

namespace gantry::sandbox {

// Leaves memory, threads, clocks, the descriptors that are open, and opening files to read. All else fails
// with EPERM: programs, processes, sockets, changes to files, and tracing or signalling another process.
Status restrict_system_calls();

}  // namespace gantry::sandbox
