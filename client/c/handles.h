// What the C API's handles hold, and how its values become the C++ library's.
#pragma once

#include <algorithm>
#include <cstring>
#include <forward_list>
#include <map>
#include <optional>

#include "client/c/include/gantry.h"
#include "common/clock.h"
#include "common/errors.h"
#include "gantry/client.h"

struct gantry_error {
  gantry::Status status;
};

struct gantry_client {
  gantry::Client client;
};

struct gantry_kernel {
  gantry::Kernel kernel;
};

struct gantry_buffer {
  gantry::UntypedBuffer buffer;
  void* host_memory = nullptr;
  std::optional<gantry::MappedBuffer> mapped{};
};

struct gantry_published {
  gantry::Published published;
  std::vector<std::string> names = published.names();
  // The tensors that callers have been given, kept because they point to the shapes.
  std::map<std::string, gantry::Tensor> tensors{};
};

struct gantry_model {
  // These point into the model's own descriptions.
  std::vector<gantry_model_tensor> inputs;
  std::vector<gantry_model_tensor> outputs;
  gantry::Model model;
  // Room for one call.
  std::vector<gantry::ModelInput> input_rows{};
  std::vector<gantry::ModelOutput> output_rows{};
};

struct gantry_batch {
  gantry::Batch batch;
  gantry::Status mistake;  // The first mistake in a struct that the caller gave.
  // Room for one launch.
  std::vector<gantry::Arg> args;
  std::vector<gantry::Tensor> tensors;
  std::forward_list<gantry::Struct> structs;
  std::vector<gantry::BufferView> targets;  // Room for one fill of addresses.
};

struct gantry_ticket {
  gantry::Ticket ticket;
  // These two are made from the ticket's report when they are first asked for, and point into it.
  std::vector<gantry_item_profile> profile{};
  std::string profile_table{};
};

namespace gantry::c {

inline gantry_error* to_error(const Status& status) {
  return status.ok() ? nullptr : new gantry_error{status};
}

// Gives the caller a new handle that holds the result. A failure leaves `handle` null.
template <typename Handle, typename T>
gantry_error* hand_over(Result<T> result, Handle** handle) {
  *handle = nullptr;
  if (!result.ok()) return to_error(result.status());
  *handle = new Handle{std::move(result).value()};
  return nullptr;
}

inline std::string text(const char* text) { return text != nullptr ? text : ""; }
inline BufferView to_view(gantry_view view) { return {view.handle, view.offset, view.size}; }
inline gantry_view from_view(BufferView view) { return {view.handle, view.offset, view.size}; }
inline std::span<const std::byte> to_bytes(const void* data, std::size_t size) {
  return {static_cast<const std::byte*>(data), size};
}

inline Result<ScalarType> to_type(std::uint64_t type) {
  static_assert(GANTRY_BOOL == static_cast<int>(ScalarType::kBool));
  if (type > GANTRY_BOOL) return invalid("{} is not an element type", type);
  return static_cast<ScalarType>(type);
}

// A century is as good as for ever, and can be added to the time.
inline std::chrono::nanoseconds to_duration(std::uint64_t nanoseconds) {
  constexpr std::chrono::nanoseconds kLongest = std::chrono::years(100);
  return std::chrono::nanoseconds(std::min<std::uint64_t>(nanoseconds, kLongest.count()));
}

// 0 means no deadline.
inline TimePoint deadline_after(std::uint64_t nanoseconds) {
  return nanoseconds == 0 ? TimePoint::max() : Clock::now() + to_duration(nanoseconds);
}

// Refuses flags above `last`, the highest that this release knows.
inline Status check_flags(std::string_view name, std::uint64_t flags, std::uint64_t last) {
  if (flags < 2 * last) return {};
  return error(Code::kUnimplemented, "{} has flags {:#x}, and Gantry {} does not know them all", name, flags,
               GANTRY_VERSION);
}

// Copies a struct of any release. Fields that the caller lacks are zero, and those that this release lacks
// must be. So these structs have no padding.
template <typename Struct>
Result<Struct> read_struct(std::string_view name, const Struct* given) {
  constexpr std::size_t kMostBytes = 4096;
  Struct known{};
  if (given == nullptr) return known;
  const std::size_t size = given->struct_size;
  if (size <= sizeof size || size > kMostBytes || size % alignof(Struct) != 0)
    return invalid("{0}.struct_size is {1}; set it to sizeof({0})", name, size);
  const std::size_t shared = std::min(size, sizeof known);
  std::memcpy(&known, given, shared);
  if (std::ranges::any_of(to_bytes(given, size).subspan(shared),
                          [](std::byte byte) { return byte != std::byte{}; }))
    return error(Code::kUnimplemented, "{} sets a field that Gantry {} does not know", name, GANTRY_VERSION);
  return known;
}

}  // namespace gantry::c
