// Takes the calls that build a gantry::Batch, so that the same code can describe work for the driver.
//
// A view's handle is an address here, and a kernel is its description, which must outlive the recording.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/scalar.h"
#include "gantry/gantry.h"
#include "server/protocol/compile.pb.h"

namespace gantry::bench {

inline std::uint64_t address_of(BufferView view) { return view.handle + view.offset; }

struct RecordedLaunch {
  const KernelSpec* kernel = nullptr;
  std::vector<Number> args{};
  Dim3 blocks{}, threads{};
  std::uint32_t shared = 0;
  bool overlaps = false;
  std::map<std::string, std::uint32_t> hints{};
};

struct RecordedCopy {
  BufferView from, to;
};

class Recording {
 public:
  using Item = std::variant<RecordedLaunch, RecordedCopy>;

  // Valid until the next item is added.
  class Details {
   public:
    explicit Details(RecordedLaunch& launch) : launch_(&launch) {}
    Details& grid(std::uint32_t x, std::uint32_t y = 1) { return set(launch_->blocks, {x, y, 1}); }
    Details& block(std::uint32_t x) { return set(launch_->threads, {x, 1, 1}); }
    Details& shared_bytes(std::uint32_t bytes) { return set(launch_->shared, bytes); }
    Details& hint(const std::string& param, std::uint32_t divisor) {
      return set(launch_->hints[param], divisor);
    }
    Details& pdl(bool enabled = true) { return set(launch_->overlaps, enabled); }

   private:
    template <typename T>
    Details& set(T& field, const T& value) {
      field = value;
      return *this;
    }

    RecordedLaunch* launch_;
  };

  template <typename... Args>
  Details launch(const KernelSpec& kernel, const Args&... args) {
    const RecordedLaunch added{
        .kernel = &kernel, .args = {number(args)...}, .overlaps = std::exchange(after_copy_kernel_, false)};
    return Details(std::get<RecordedLaunch>(items_.emplace_back(added)));
  }
  void copy(BufferView from, BufferView to) { items_.emplace_back(RecordedCopy{from, to}); }
  // Copies with a kernel, between addresses that are multiples of 16. The kernel has PDL on both sides, so
  // the next launch must wait for it before it reads what was copied.
  void copy_by_kernel(BufferView from, BufferView to);

  const std::vector<Item>& items() const { return items_; }

 private:
  static Number number(BufferView view) { return address_of(view); }
  static Number number(int value) { return std::int64_t{value}; }
  static Number number(float value) { return double{value}; }

  std::vector<Item> items_;
  bool after_copy_kernel_ = false;
};

struct ResolvedLaunch {
  // For the variant that the daemon would choose.
  protocol::CompileRequest request;
  // The bits of each parameter that is passed.
  std::vector<std::uint64_t> params;
};

Result<ResolvedLaunch> resolve(const RecordedLaunch& launch, const std::string& target);

}  // namespace gantry::bench
