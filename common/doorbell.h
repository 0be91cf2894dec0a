// One end of a socket pair that wakes the other side. Nothing here blocks, whatever the other side does.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "common/descriptor.h"

namespace gantry {

class Doorbell {
 public:
  explicit Doorbell(Descriptor socket) : socket_(std::move(socket)) {}

  // A full socket has been rung already.
  void ring() const { send(descriptor(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

  // Discards the rings so far. False if the other side is gone.
  bool reset() const {
    std::array<char, 1024> rings;
    const ssize_t got = recv(descriptor(), rings.data(), rings.size(), MSG_DONTWAIT);
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
  }

  // Readable after a ring.
  int descriptor() const { return socket_.get(); }

 private:
  Descriptor socket_;
};

}  // namespace gantry
