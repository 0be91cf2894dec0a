// Protobuf messages, with descriptors attached, over a Unix stream socket.
//
// A frame is a 32-bit length and the message; descriptors travel with its first byte. FrameReader and
// FrameWriter never block, for event loops. Channel blocks; one thread may send while another receives.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "common/descriptor.h"
#include "gantry/status.h"

namespace google::protobuf {
class MessageLite;
}

namespace gantry {

using Descriptors = std::vector<Descriptor>;

inline constexpr std::uint32_t kMaxFrameBytes = 256 << 20;

class FrameReader {
 public:
  explicit FrameReader(std::uint32_t max_bytes = kMaxFrameBytes) : max_bytes_(max_bytes) {}

  // Takes what has arrived of the next frame. True once it is whole and parsed; UNAVAILABLE at the end of
  // the stream. After any error the stream is of no further use.
  Result<bool> read(int socket, google::protobuf::MessageLite& message, Descriptors& descriptors);

 private:
  Result<bool> fill(int socket, std::size_t size);

  std::uint32_t max_bytes_;
  std::string frame_;
  Descriptors descriptors_;
};

class FrameWriter {
 public:
  // Queues a frame, with duplicates of the descriptors.
  Status push(const google::protobuf::MessageLite& message, std::span<const int> descriptors = {});
  // Sends what the socket takes. True once nothing is queued.
  Result<bool> flush(int socket);

 private:
  struct Frame {
    std::string bytes;
    Descriptors descriptors;
    std::size_t sent = 0;
  };
  std::deque<Frame> frames_;
};

class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  Status send(const google::protobuf::MessageLite& message, std::span<const int> descriptors = {});
  Status receive(google::protobuf::MessageLite& message, Descriptors* descriptors = nullptr);
  int socket() const { return socket_.get(); }

 private:
  Descriptor socket_;
  FrameReader reader_;
  FrameWriter writer_;
};

}  // namespace gantry
