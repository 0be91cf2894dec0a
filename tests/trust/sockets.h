// A test's own daemon, seen from beneath the client library.
#pragma once

#include "client/src/local_daemon.h"
#include "common/descriptor.h"

namespace gantry::testing {

// Where its log says that it listens on TCP.
std::string tcp_address(const detail::LocalDaemon& daemon);

Descriptor dial_tcp(const detail::LocalDaemon& daemon);
Descriptor dial_shm(const detail::LocalDaemon& daemon);
void send_bytes(const Descriptor& socket, std::string_view bytes);
// Reads until the daemon closes the connection. False after a minute of silence.
[[nodiscard]] bool is_hung_up_on(const Descriptor& socket);

// What each of its descriptors leads to.
std::vector<std::string> open_files(detail::LocalDaemon& daemon);

}  // namespace gantry::testing
