#include "client/src/job_items.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "common/batch_reader.h"
#include "common/errors.h"
#include "common/tensor_format.h"

namespace gantry::detail {
namespace {

JobJson to_job_number(const Number& number) {
  const auto* real = std::get_if<double>(&number);
  if (real != nullptr && !std::isfinite(*real)) return std::isnan(*real) ? "nan" : *real > 0 ? "inf" : "-inf";
  return std::visit([](auto value) { return JobJson(value); }, number);
}

// Leaves out extents that are all 1, as a job may.
void put_extents(JobJson& launch, const char* key, Dim3 extents) {
  std::vector sizes{extents.x, extents.y, extents.z};
  while (!sizes.empty() && sizes.back() == 1) sizes.pop_back();
  if (!sizes.empty()) launch[key] = sizes;
}

// Gives the type in which a fill's pattern is written: the buffer's own, if a job can say those bits in it.
Result<ScalarType> pattern_type(const wire::FillItem& fill, ScalarType own) {
  using enum ScalarType;
  const Number number = decode(own, fill.pattern);
  const auto* real = std::get_if<double>(&number);
  const bool is_lost = (real != nullptr && std::isnan(*real)) || (own == kBool && fill.pattern > 1);
  if (size_of(own) == fill.width && !is_lost) return own;
  for (const ScalarType type : {kU8, kU16, kU32, kU64}) {
    if (size_of(type) == fill.width) return type;
  }
  return invalid("a fill's pattern has 1, 2, 4 or 8 bytes, not {}", fill.width);
}

// Each method gives the job's form of one kind of item, or of a part of one.
class ItemWriter {
 public:
  explicit ItemWriter(const JobNames& names) : names_(names) {}

  Result<JobJson> write(const wire::Launch& launch) const {
    const auto kernel = names_.kernel(launch.item.kernel);
    GANTRY_TRY(kernel);
    const wire::LaunchItem& given = launch.item;
    JobJson item{{"launch", (*kernel)->name}};
    put_extents(item, "grid", given.grid);
    put_extents(item, "block", given.block);
    put_extents(item, "cluster", given.cluster);
    if (given.shared_bytes != 0) item["shared_bytes"] = given.shared_bytes;
    static_assert(wire::kAllLaunchFlags == 7, "write the new flag here");
    if ((given.flags & wire::kPdl) != 0) item["pdl"] = true;
    if ((given.flags & wire::kCooperative) != 0) item["cooperative"] = true;
    if ((given.flags & wire::kUncheckedHints) != 0) item["unchecked_hints"] = true;
    GANTRY_TRY(within(fmt::format("kernel '{}'", (*kernel)->name),
                      put_arguments(item, launch, (*kernel)->signature)));
    return item;
  }

  Result<JobJson> write(const wire::CopyItem& copy) const {
    JobJson item;
    GANTRY_TRY(move_into(item["copy"], pointer(copy.from)));
    GANTRY_TRY(move_into(item["to"], pointer(copy.to)));
    GANTRY_TRY(put_size(item, copy.from, copy.size));
    return item;
  }

  Result<JobJson> write(const wire::FillItem& fill) const {
    const auto buffer = names_.buffer(fill.to.buffer);
    GANTRY_TRY(buffer);
    const auto type = pattern_type(fill, (*buffer)->type);
    GANTRY_TRY(type);
    JobJson item;
    GANTRY_TRY(move_into(item["fill"], pointer(fill.to, *type)));
    item["value"] = to_job_number(decode(*type, fill.pattern));
    GANTRY_TRY(put_size(item, fill.to, fill.size));
    return item;
  }

  Result<JobJson> write(const wire::Addresses& addresses) const {
    JobJson item;
    GANTRY_TRY(move_into(item["fill"], pointer(addresses.item.to, ScalarType::kU64)));
    JobJson& targets = item["addresses"] = JobJson::array();
    for (const wire::Place target : addresses.targets)
      GANTRY_TRY(move_into(targets.emplace_back(), pointer(target)));
    return item;
  }

  Result<JobJson> write(const wire::MatmulItem& product) const {
    constexpr std::array kTypes{ScalarType::kF32, ScalarType::kF16, ScalarType::kBf16};
    constexpr std::array kActivations{"none", "relu", "gelu"};
    if (product.type >= kTypes.size() || product.activation >= kActivations.size())
      return invalid("the matmul has an unknown type or activation");
    if ((product.out.flags & wire::kTransposed) != 0) return invalid("a matmul's out cannot be transposed");
    const ScalarType type = kTypes[product.type];
    JobJson item;
    GANTRY_TRY(move_into(item["matmul"], matrix(product.out, type)));
    GANTRY_TRY(move_into(item["a"], matrix(product.a, type)));
    GANTRY_TRY(move_into(item["b"], matrix(product.b, type)));
    if (product.has_bias != 0) GANTRY_TRY(move_into(item["bias"], pointer(product.bias, type)));
    item.update({{"m", product.m}, {"n", product.n}, {"k", product.k}});
    if (product.count != 1) item["count"] = product.count;
    if (product.activation != 0) item["activation"] = kActivations[product.activation];
    if (product.alpha != 1) item["alpha"] = to_job_number(double{product.alpha});
    if (product.beta != 0) item["beta"] = to_job_number(double{product.beta});
    return item;
  }

  static Result<JobJson> write(wire::Malformed /*item*/) { return error(Code::kInternal, "it is malformed"); }

 private:
  // Gives the object for a place whose elements are used as that type, if the use has one.
  Result<JobJson> place_object(wire::Place place, std::optional<ScalarType> type) const {
    const auto buffer = names_.buffer(place.buffer);
    GANTRY_TRY(buffer);
    JobJson object{{"buffer", (*buffer)->name}};
    if (place.offset != 0) object["offset"] = place.offset;
    if (type && type != (*buffer)->type) object["type"] = to_string(*type);
    return object;
  }

  // An object that has only a buffer's name is written as that name.
  static JobJson shortest(const JobJson& object) { return object.size() == 1 ? object.front() : object; }

  Result<JobJson> pointer(wire::Place place, std::optional<ScalarType> type = {}) const {
    if (place.buffer == 0) return JobJson();
    const auto object = place_object(place, type);
    GANTRY_TRY(object);
    return shortest(*object);
  }

  Result<JobJson> matrix(const wire::MatrixView& view, ScalarType type) const {
    auto object = place_object(view.place, type);
    GANTRY_TRY(object);
    if ((view.flags & wire::kTransposed) != 0) (*object)["transposed"] = true;
    if ((view.flags & wire::kHasRowStride) != 0) (*object)["row_stride"] = view.row_stride;
    if ((view.flags & wire::kHasBatchStride) != 0) (*object)["batch_stride"] = view.batch_stride;
    return shortest(*object);
  }

  // Leaves the size out if it is all of the buffer.
  Status put_size(JobJson& item, wire::Place start, std::uint64_t size) const {
    const auto buffer = names_.buffer(start.buffer);
    GANTRY_TRY(buffer);
    if (start.offset != 0 || size != (*buffer)->size) item["bytes"] = size;
    return {};
  }

  Status put_arguments(JobJson& item, const wire::Launch& launch, const Signature& signature) const {
    const std::vector<Param>& params = signature.params();
    if (launch.args.size() != params.size())
      return invalid("{} arguments for {} parameters ({})", launch.args.size(), params.size(),
                     signature.names());
    JobJson args;
    JobJson hints;
    std::uint64_t data_start = 0;
    for (std::size_t i = 0; i < params.size(); ++i) {
      const Param& param = params[i];
      const wire::Argument& arg = launch.args[i];
      if (arg.hint != 0) hints[param.name] = 1U << (arg.hint - 1);
      if (!param.is_declared()) continue;
      auto value = param.rank != 0                     ? tensor(param, launch.args.subspan(i))
                   : arg.kind == wire::ArgKind::kBytes ? contents(launch, data_start, arg.value)
                                                       : plain(param, arg);
      GANTRY_TRY(
          within(fmt::format("parameter '{}'", param.name), move_into(args[param.name], std::move(value))));
      if (arg.kind == wire::ArgKind::kBytes) data_start += wire::padded(arg.value);
    }
    if (!args.empty()) item["args"] = std::move(args);
    if (!hints.empty()) item["hints"] = std::move(hints);
    return {};
  }

  // Gives the argument for a pointer or a scalar.
  Result<JobJson> plain(const Param& param, const wire::Argument& arg) const {
    if (arg.kind == wire::ArgKind::kPointer) return pointer({arg.buffer, arg.value}, param.pointee);
    if (arg.kind == wire::ArgKind::kSigned) return JobJson(static_cast<std::int64_t>(arg.value));
    if (arg.kind == wire::ArgKind::kReal) return to_job_number(std::bit_cast<double>(arg.value));
    return arg.kind == wire::ArgKind::kBool ? JobJson(arg.value != 0) : JobJson(arg.value);
  }

  // `args` starts with the tensor's.
  Result<JobJson> tensor(const Param& param, std::span<const wire::Argument> args) const {
    if (wire::leading_tensor(args) != wire::tensor_tag(param.element, param.rank))
      return invalid("it is declared '{}', and was given something else", param.to_string());
    auto object = place_object({args[0].buffer, args[0].value}, param.element);
    GANTRY_TRY(object);
    for (std::size_t i = 0; i < std::size_t{2} * param.rank; ++i)
      (*object)[i < param.rank ? "shape" : "strides"].push_back(static_cast<std::int64_t>(args[1 + i].value));
    return object;
  }

  // Gives the bytesN argument that starts there in the launch's data: a list of bytes, or if it holds
  // pointers a struct of them and the bytes between. The library sets relocations in rising order.
  Result<JobJson> contents(const wire::Launch& launch, std::uint64_t start, std::uint64_t size) const {
    const std::span bytes = launch.data.subspan(start, size);
    JobJson fields;
    std::uint64_t done = 0;
    const auto add_bytes_until = [&](std::uint64_t end) {
      if (end > done) fields.push_back({{"u8", to_job_bytes(bytes.subspan(done, end - done))}});
    };
    for (const wire::Argument& relocation : launch.relocations()) {
      if (relocation.value < start || relocation.value >= start + size) continue;
      const std::uint64_t at = relocation.value - start;
      add_bytes_until(at);
      wire::Place target{relocation.buffer};
      std::memcpy(&target.offset, &bytes[at], sizeof target.offset);
      GANTRY_TRY(move_into(fields.emplace_back()["ptr"], pointer(target)));
      done = at + sizeof target.offset;
    }
    if (fields.empty()) return to_job_bytes(bytes);
    add_bytes_until(size);
    return JobJson{{"fields", std::move(fields)}, {"packed", true}};
  }

  const JobNames& names_;
};

}  // namespace

Result<std::vector<JobJson>> to_job_items(std::span<const std::byte> items, const JobNames& names) {
  const ItemWriter writer(names);
  std::vector<JobJson> written;
  for (wire::BatchReader reader(items); !reader.at_end();) {
    auto item = reader.next([&](const auto& kind) { return writer.write(kind); });
    GANTRY_TRY(within(fmt::format("item {}", written.size()), item.status()));
    written.push_back(std::move(*item));
  }
  return written;
}

JobJson to_job_bytes(std::span<const std::byte> bytes) {
  JobJson list = JobJson::array();
  for (const std::byte byte : bytes) list.push_back(std::to_integer<int>(byte));
  return list;
}

}  // namespace gantry::detail
