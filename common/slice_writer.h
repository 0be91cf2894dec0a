// Encodes a message for gRPC without copying its large strings. Only code that links gRPC may include this.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace gantry {

// Collects an encoding as slices: new ones for what protobuf writes, and borrowed ones for each string that
// does not fit the slice at hand.
class SliceWriter final : public google::protobuf::io::ZeroCopyOutputStream {
 public:
  using Message = std::shared_ptr<const google::protobuf::MessageLite>;

  // The bytes keep the message alive, and it must not change any more. Any thread may release it.
  static grpc::ByteBuffer encode(const Message& message) {
    SliceWriter writer(message);
    {
      google::protobuf::io::CodedOutputStream coded(&writer);
      coded.EnableAliasing(true);
      message->SerializeWithCachedSizes(&coded);
    }
    return {writer.slices_.data(), writer.slices_.size()};
  }

  bool Next(void** data, int* size) override {
    const grpc::Slice& slice =
        slices_.emplace_back(std::clamp(size_ - written_, kSmallestSlice, kLargestSlice));
    *data = const_cast<std::uint8_t*>(slice.begin());
    *size = static_cast<int>(slice.size());
    written_ += *size;
    return true;
  }

  void BackUp(int count) override {
    if (count == 0) return;
    slices_.back() = slices_.back().sub(0, slices_.back().size() - count);
    written_ -= count;
  }

  bool WriteAliasedRaw(const void* data, int size) override {
    slices_.emplace_back(
        const_cast<void*>(data), size, [](void* owner) { delete static_cast<Message*>(owner); },
        new Message(message_));
    written_ += size;
    return true;
  }

  bool AllowsAliasing() const override { return true; }
  std::int64_t ByteCount() const override { return written_; }

 private:
  // A slice of 23 bytes or fewer would hold them inside itself, where they move with it.
  static constexpr std::int64_t kSmallestSlice = 64;
  static constexpr std::int64_t kLargestSlice = 1000;

  explicit SliceWriter(const Message& message)
      : message_(message), size_(static_cast<std::int64_t>(message->ByteSizeLong())) {}

  const Message& message_;
  std::int64_t size_;
  std::int64_t written_ = 0;
  std::vector<grpc::Slice> slices_;
};

}  // namespace gantry
