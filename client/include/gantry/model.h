// A published model, as a caller sees it: a function from rows to rows that the daemon runs.
//
//   gantry::Model go = gpu.model("go").value();
//   std::vector<float> planes(2 * go.inputs()[0].elements()), policy(2 * go.outputs()[0].elements());
//   gantry::Status done = go.call(planes, policy);  // Two rows.
//   done = agent.call({{"seen", seen}, {"memory", before}}, {{"move", move}, {"memory", after}});
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gantry/buffer.h"
#include "gantry/status.h"
#include "gantry/ticket.h"

namespace gantry {
namespace detail {

struct Access;
struct ModelState;

// A number that no model takes, such as long double, is refused, since it would otherwise pass as bytes.
template <typename T>
concept RowElement = std::is_trivially_copyable_v<T> && (!Floating<T> || scalar_type_of<T>().has_value());

}  // namespace detail

// The lowest and the highest value that the elements of an integer input may have.
struct ValueRange {
  std::int64_t min = 0;
  std::int64_t max = 0;

  friend bool operator==(const ValueRange&, const ValueRange&) = default;
};

// One of a model's inputs or outputs.
struct ModelTensor {
  std::string name{};
  ScalarType type = ScalarType::kF32;
  std::vector<std::int64_t> shape{};  // Of one row.
  std::optional<ValueRange> range{};

  // The number of elements in one row.
  std::size_t elements() const {
    std::size_t count = 1;
    for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
    return count;
  }
};

// A view of whole rows of one input or output, which lie one after the other with no gaps.
//
// Any contiguous range converts to it. Numbers must be of the model's type, except that std::uint16_t and
// 2-byte floating types stand for f16 and bf16. Elements of any other type, such as structs, are taken as
// bytes.
template <typename Byte>
struct ModelRows {
  ModelRows(std::string_view tensor, std::span<Byte> memory, std::optional<ScalarType> element)
      : name(tensor), bytes(memory), type(element) {}

  template <std::ranges::contiguous_range Range, typename T = std::ranges::range_value_t<Range>>
    requires detail::RowElement<T> && (std::is_const_v<Byte> || std::ranges::borrowed_range<Range>)
  ModelRows(std::string_view tensor, Range&& values)
      : ModelRows(tensor,
                  {reinterpret_cast<Byte*>(std::ranges::data(values)), std::ranges::size(values) * sizeof(T)},
                  detail::scalar_type_of<T>()) {}

  // Without a name, the rows are those of the model's only input or only output.
  template <std::ranges::contiguous_range Range>
    requires detail::RowElement<std::ranges::range_value_t<Range>> &&
             (!std::is_same_v<std::ranges::range_value_t<Range>, ModelRows>)
  ModelRows(Range&& values)
      : ModelRows({}, std::forward<Range>(values)) {}  // NOLINT(bugprone-forwarding-reference-overload)

  std::string_view name;
  std::span<Byte> bytes;
  std::optional<ScalarType> type;
};

using ModelInput = ModelRows<const std::byte>;
using ModelOutput = ModelRows<std::byte>;

struct CallOptions {
  // A call none of whose rows has started by then fails with DEADLINE_EXCEEDED. Other calls are not affected.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  // Runs the rows only in passes of this size, which must be one of Model::sizes(). Rounding differs between
  // sizes, so this makes an answer independent of the load. 0 leaves the choice to the daemon.
  std::uint32_t size = 0;
};

// One client's handle on a published model, which Client::model() gives. The thread that uses that client
// uses it. It follows each new generation, and works again after the daemon restarts, once the name is
// published there with the same inputs and outputs.
//
// A client's calls and batches end in the order in which they are submitted.
class Model {
 public:
  Model();
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  // These describe the model as it was when it was opened. A later generation may have other ranges and
  // sizes.
  const std::string& name() const;
  const std::vector<ModelTensor>& inputs() const;
  const std::vector<ModelTensor>& outputs() const;
  // The numbers of rows that a pass can have, in rising order.
  const std::vector<std::uint32_t>& sizes() const;

  // Queues a call, and blocks only while the queue is full. Any error comes through the ticket. Every input
  // must be given, each with the same number of rows, and is copied at once. Outputs that are not wanted may
  // be left out. The others are written by the time the ticket shows success, and must last until it has
  // shown its outcome or is destroyed. A call of no rows succeeds at once.
  Ticket submit(std::span<const ModelInput> inputs, std::span<const ModelOutput> outputs,
                const CallOptions& options = {});
  Ticket submit(std::initializer_list<ModelInput> inputs, std::initializer_list<ModelOutput> outputs,
                const CallOptions& options = {}) {
    return submit(std::span<const ModelInput>(inputs), std::span<const ModelOutput>(outputs), options);
  }
  Ticket submit(const ModelInput& input, const ModelOutput& output, const CallOptions& options = {}) {
    return submit(std::span<const ModelInput>(&input, 1), std::span<const ModelOutput>(&output, 1), options);
  }

  // Each of these submits a call and waits for it. A call that loses the daemon, or finds that the name has
  // been unpublished and published again, is tried once more.
  Status call(std::span<const ModelInput> inputs, std::span<const ModelOutput> outputs,
              const CallOptions& options = {});
  Status call(std::initializer_list<ModelInput> inputs, std::initializer_list<ModelOutput> outputs,
              const CallOptions& options = {}) {
    return call(std::span<const ModelInput>(inputs), std::span<const ModelOutput>(outputs), options);
  }
  Status call(const ModelInput& input, const ModelOutput& output, const CallOptions& options = {}) {
    return call(std::span<const ModelInput>(&input, 1), std::span<const ModelOutput>(&output, 1), options);
  }

 private:
  friend struct detail::Access;

  std::unique_ptr<detail::ModelState> state_;
};

}  // namespace gantry
