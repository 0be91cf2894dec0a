// A job file as plain data, and its parser. See docs/jobs.md.
//
// The parser checks a job's shape, and that each step names a kernel or buffer of the job. Types, ranges and
// the names inside `args` and `hints` stay as written: a mistake there fails only the step that meets it.
#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "client/job/literal.h"
#include "gantry/client.h"
#include "gantry/kernel.h"
#include "gantry/status.h"

namespace gantry::job {

struct Pointer {
  std::string buffer{};
  Literal offset{};
  // If this is set, the buffer's bytes count as elements of this type, and not of the buffer's own.
  std::optional<ScalarType> type{};
  // Only the argument for a tensor has these two.
  std::vector<Literal> shape{};
  std::vector<Literal> strides{};
};

// One field of a struct, or an array of them. A null pointer is nothing.
struct Field {
  std::optional<ScalarType> type{};  // Pointers have none.
  std::vector<Literal> values{};
  std::vector<std::optional<Pointer>> pointers{};
};

// A struct, whose fields lie as C lays them out.
struct Fields {
  std::vector<Field> fields{};
  bool packed = false;  // The struct has no padding.
};

// All of a kernel's headers, as the library has found them once. v1::KernelDefinition describes the names.
struct HeaderTree {
  // The file that holds each header's text, from the job's folder.
  std::map<std::string, std::string> files{};
  std::vector<std::string> include_dirs{};
  std::string source_dir{};
};

struct KernelDefinition {
  KernelSpec spec{};
  // The file that holds the code, when the spec does not.
  std::optional<std::filesystem::path> source{};
  // Where the relative paths of the spec's include folders and -I options start.
  std::filesystem::path folder{};
  std::map<std::string, Fields> variables{};
  // A kernel that has this is not searched for headers.
  std::optional<HeaderTree> header_tree{};
};

struct BufferDefinition {
  std::string type{};
  std::vector<Literal> values{};
  // A buffer may have a count of elements and one value for them all, in place of `values`.
  std::optional<Literal> count{};
  std::optional<Literal> fill{};
  bool host = false;
  // A buffer may instead be a tensor of a file or of a published buffer. `type` may then be empty.
  std::optional<std::filesystem::path> file{};
  std::optional<std::string> published{};
  std::string tensor{};
};

// A string is a buffer's name or a non-finite number, as the parameter decides. A list or a struct is a
// bytesN.
using Argument = std::variant<std::nullptr_t, Literal, std::string, Pointer, std::vector<Literal>, Fields>;

// How a step's batches are submitted; see SubmitOptions.
struct Sending {
  bool safe_to_retry = false;
  std::optional<Literal> start_within_us{};
};

struct LaunchItem {
  std::string kernel{};
  std::map<std::string, Argument> args{};
  std::map<std::string, Literal> hints{};
  // Each of these has at most three dimensions.
  std::vector<Literal> grid{};
  std::vector<Literal> block{};
  std::vector<Literal> cluster{};
  Literal shared_bytes{};
  bool unchecked_hints = false;
  // Its `cluster` is unused: the member above has that as the file wrote it.
  LaunchAttributes attributes{};
  // Only a launch that is a step by itself has this.
  Sending sending{};
};

// Without `bytes`, a copy takes the rest of `from`, and a fill the rest of `to`.
struct CopyItem {
  Pointer from{};
  Pointer to{};
  std::optional<Literal> bytes{};
};

struct FillItem {
  Pointer to{};
  Literal value{};
  std::optional<Literal> bytes{};
};

struct AddressesItem {
  Pointer to{};
  std::vector<std::optional<Pointer>> targets{};  // A null pointer is nothing.
};

struct MatrixArgument {
  Pointer data{};
  bool transposed = false;
  std::optional<Literal> row_stride{};
  std::optional<Literal> batch_stride{};
};

struct MatmulItem {
  MatrixArgument out{}, a{}, b{};
  std::optional<MatrixArgument> bias{};
  Literal m{}, n{}, k{};
  std::optional<Literal> count{}, alpha{}, beta{};
  Activation activation = Activation::kNone;
};

using Item = std::variant<LaunchItem, CopyItem, FillItem, MatmulItem, AddressesItem>;

// Calls the handler that takes the variant's kind. A kind that no handler takes does not compile.
template <typename Variant, typename... Handlers>
auto match(const Variant& variant, const Handlers&... handlers) {
  struct Overloads : Handlers... {
    using Handlers::operator()...;
  };
  return std::visit(Overloads{handlers...}, variant);
}

// Satisfied by the listed kinds alone, for a handler of match() that treats them alike.
template <typename T, typename... Kinds>
concept OneOf = (std::same_as<T, Kinds> || ...);

// Gives the launch that an item makes, or null if it launches none of the job's kernels.
inline const LaunchItem* launch_in(const Item& item) {
  return match(
      item, [](const LaunchItem& launch) { return &launch; },
      [](const OneOf<CopyItem, FillItem, MatmulItem, AddressesItem> auto&) -> const LaunchItem* {
        return nullptr;
      });
}

struct SpecializeStep {
  LaunchItem launch{};
};

struct BatchStep {
  std::vector<Item> items{};
  std::optional<Literal> repeat{};
  Sending sending{};
};

struct ReadStep {
  std::string buffer{};
  Literal first{};
  std::optional<Literal> count{};
};

struct EvictStep {
  std::string kernel{};
};

struct ReloadStep {
  std::string kernel{};
  std::string code{};
};

struct CallStep {
  std::string model{};
  // The values of whole rows, one after the other.
  std::map<std::string, std::vector<Literal>> inputs{};
  std::optional<Literal> repeat{};
  Literal size{};  // 0 leaves the choice to the daemon.
  std::optional<Literal> start_within_us{};
};

using Step = std::variant<LaunchItem, SpecializeStep, BatchStep, ReadStep, EvictStep, ReloadStep, CallStep>;

// A step that a load test can send again and again.
using MixedStep = std::variant<const LaunchItem*, const BatchStep*, const EvictStep*, const CallStep*>;

// Gives nothing for a step that cannot be part of a load test's mix.
inline std::optional<MixedStep> as_mixed(const Step& step) {
  return match(
      step,
      [](const OneOf<LaunchItem, BatchStep, EvictStep, CallStep> auto& kind) {
        return std::optional<MixedStep>(&kind);
      },
      [](const OneOf<SpecializeStep, ReadStep, ReloadStep> auto&) { return std::optional<MixedStep>(); });
}

// A step's part in a load test.
struct Share {
  std::string name{};
  // The weight is finite, and not negative.
  std::optional<double> weight{};
};

struct Job {
  std::map<std::string, KernelDefinition> kernels{};
  std::map<std::string, BufferDefinition> buffers{};
  std::vector<Step> steps{};
  OnMiss on_miss = OnMiss::kWait;
  bool high_priority = false;
  bool check = false;
  bool allow_nan = false;
  // There is one share for each step.
  std::vector<Share> shares{};
};

// Parses the text of a job file. It touches no file and no daemon, and is safe on any bytes. An error starts
// with its place: a line and column, or a path such as steps[3].grid.
Result<Job> parse_job(std::string_view text);

}  // namespace gantry::job
