#include "client/src/tuning/workload.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <boost/algorithm/hex.hpp>
#include <set>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/handle_numbers.h"
#include "client/src/holdings.h"
#include "common/handle.h"
#include "common/messages.h"
#include "common/renumbering.h"
#include "common/sha256.h"
#include "common/text.h"

namespace gantry::tuning {
namespace {

// A workload while it is put together. Kernels and buffers are numbered as they are met.
class WorkloadDraft {
 public:
  explicit WorkloadDraft(detail::ClientState& client) : client_(client) {}

  Result<std::string> encode(const Batch& batch) {
    const auto& state = detail::Access::state(batch);
    std::string items;
    if (!state) return items;
    GANTRY_TRY(state->mistake);
    GANTRY_TRY(detail::check_addresses(client_, state->writer.bytes()));
    GANTRY_TRY(wire::append_renumbered(state->writer.bytes(),
                                       {kernel_numbers_.renumberer(), buffer_numbers_.renumberer()}, items));
    for (wire::BatchReader reader(bytes_of(items)); !reader.at_end();) {
      reader.next([&](const wire::Launch& launch) { note_parameters(launch); },
                  [&](const wire::MatmulItem& product) { note_matmul(product); },
                  [&](const wire::CopyItem& copy) { copies_.emplace(copy.from.buffer, copy.to.buffer); },
                  [](const wire::FillItem& /*fill*/) {}, [](const wire::Addresses& /*addresses*/) {},
                  [](wire::Malformed /*item*/) {});
    }
    return items;
  }

  Result<Workload> finish(std::span<const BufferView> outputs) {
    GANTRY_TRY(add_reachable_buffers());
    settle_types();
    for (std::size_t i = 0; i < outputs.size(); ++i)
      GANTRY_TRY(within(fmt::format("outputs[{}]", i), add_output(outputs[i])));
    for (std::size_t i = 0; i < workload_.buffers.size(); ++i) {
      UsedBuffer& buffer = workload_.buffers[i];
      if (outputs.empty()) buffer.outputs = {{.size = buffer.size}};
      if (buffer.name.empty()) buffer.name = fmt::format("the batch's buffer number {}", i + 1);
    }
    return std::move(workload_);
  }

 private:
  Status add_kernel(std::uint64_t handle) {
    const auto definition = detail::held_kernel(client_, handle);
    GANTRY_TRY(definition);
    auto signature = signature_of(**definition);
    GANTRY_TRY(signature);
    signatures_.push_back(std::move(*signature));
    // The client will run one candidate, and so will not meet the storm guard that all of them could.
    workload_.kernels.emplace_back(**definition).set_cap_variants(false);
    return {};
  }

  Status add_buffer(std::uint64_t handle) {
    const auto held = detail::held_buffer(client_, handle);
    GANTRY_TRY(held);
    const auto& [name, type] = held->label;
    workload_.buffers.push_back({.original = handle,
                                 .name = name.empty() ? "" : fmt::format("buffer '{}'", printable(name)),
                                 .size = held->size,
                                 .type = type,
                                 .host = held->host,
                                 .published = held->published});
    return {};
  }

  void note_parameters(const wire::Launch& launch) {
    const v1::KernelDefinition& kernel = workload_.kernels[launch.item.kernel - 1];
    const std::vector<Param>& params = signatures_[launch.item.kernel - 1].params();
    for (std::size_t i = 0; i < std::min(params.size(), launch.args.size()); ++i) {
      const std::uint64_t number = launch.args[i].buffer;
      if (!launch.args[i].names_buffer() || number == 0) continue;
      if (params[i].pointee) declared_[number].insert(*params[i].pointee);
      if (params[i].part == TensorPart::kBase) declared_[number].insert(params[i].element);
      if (std::string& name = workload_.buffers[number - 1].name; name.empty()) {
        name = fmt::format("the buffer for '{}' of kernel '{}'", params[i].name,
                           printable(kernel.name().empty() ? kernel.entry() : kernel.name()));
      }
    }
  }

  void note_matmul(const wire::MatmulItem& product) {
    constexpr std::array kTypes{ScalarType::kF32, ScalarType::kF16, ScalarType::kBf16};
    if (product.type < kTypes.size()) declared_[product.out.place.buffer].insert(kTypes[product.type]);
  }

  // A kernel can follow the addresses in a buffer, so their targets belong to the workload too. An address
  // that has gone stale is left out, since encode() has refused any candidate that can reach it.
  Status add_reachable_buffers() {
    auto tables = detail::number_reachable_buffers(client_, buffer_numbers_);
    GANTRY_TRY(tables);
    for (std::size_t i = 0; i < tables->size(); ++i) workload_.buffers[i].addresses = std::move((*tables)[i]);
    return {};
  }

  // A label of u16 may stand for f16 or bf16, so a declaration says more than it does. A buffer that no
  // parameter takes, such as one that carries results to the host, holds what is copied into it.
  void settle_types() {
    const auto is_vague = [](const UsedBuffer& buffer) {
      return buffer.type.value_or(ScalarType::kU16) == ScalarType::kU16;
    };
    std::map<std::uint64_t, std::set<ScalarType>> types = declared_;
    for (const auto& [from, to] : copies_) {
      if (declared_.contains(to)) continue;
      if (const UsedBuffer& source = workload_.buffers[from - 1]; !is_vague(source)) {
        types[to].insert(source.type.value());
      } else if (declared_.contains(from)) {
        types[to].insert(declared_[from].begin(), declared_[from].end());
      }
    }
    for (const auto& [number, seen] : types) {
      if (UsedBuffer& buffer = workload_.buffers[number - 1]; is_vague(buffer) && seen.size() == 1)
        buffer.type = *seen.begin();
    }
  }

  Status add_output(const BufferView& output) {
    const auto number = buffer_numbers_.find(output.handle);
    if (!number) return invalid("no candidate uses that buffer");
    UsedBuffer& buffer = workload_.buffers[*number - 1];
    if (buffer.published) return invalid("a published buffer is read-only, so it holds no output");
    GANTRY_TRY(check_range(output.offset, output.size, buffer.size));
    buffer.outputs.push_back({.offset = output.offset, .size = output.size});
    return {};
  }

  detail::ClientState& client_;
  Workload workload_;
  std::vector<Signature> signatures_;  // One for each kernel.
  detail::HandleNumbers kernel_numbers_{std::bind_front(&WorkloadDraft::add_kernel, this)};
  detail::HandleNumbers buffer_numbers_{std::bind_front(&WorkloadDraft::add_buffer, this)};
  // By number, the element types that items take a buffer for, and each copy's source and destination.
  std::map<std::uint64_t, std::set<ScalarType>> declared_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> copies_;
};

// Protobuf otherwise writes a map's entries in an order that changes from one process to the next.
std::string in_fixed_order(const v1::KernelDefinition& definition) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream coded(&sink);
    coded.SetSerializationDeterministic(true);
    definition.SerializeToCodedStream(&coded);
  }
  return bytes;
}

}  // namespace

Result<Workload> Workload::describe(Client& client, std::span<const Batch> candidates,
                                    std::span<const BufferView> outputs) {
  WorkloadDraft draft(*detail::Access::state(client));
  std::vector<Result<std::string>> encoded;
  for (const Batch& candidate : candidates) encoded.push_back(draft.encode(candidate));
  auto workload = draft.finish(outputs);
  if (workload.ok()) workload->candidates = std::move(encoded);
  return workload;
}

std::string Workload::key(const DeviceInfo& device, const TuneOptions& options) const {
  Sha256 checksum;
  const auto add = [&](std::string_view what, std::string_view bytes) {
    checksum.add(fmt::format("{} {}\n", what, bytes.size()));
    checksum.add(bytes);
  };
  add("device", fmt::format("{} {} {}", device.kind, device.target, device.name));
  add("options", fmt::format("{} {}", options.tolerance.value_or(-1), options.time_limit.count()));
  for (v1::KernelDefinition kernel : kernels) {
    kernel.clear_name();
    kernel.clear_file();
    add("kernel", in_fixed_order(kernel));
  }
  for (const UsedBuffer& buffer : buffers) {
    add("buffer", fmt::format("{} {} {} {}", buffer.size, buffer.type ? to_string(*buffer.type) : "bytes",
                              buffer.host, buffer.published.has_value()));
    for (const auto& [offset, target] : buffer.addresses)
      add("address", fmt::format("{} {} {}", offset, target.buffer, target.offset));
    for (const BufferView& output : buffer.outputs)
      add("output", fmt::format("{} {}", output.offset, output.size));
  }
  for (const Result<std::string>& candidate : candidates)
    add(candidate.ok() ? "candidate" : "mistake", candidate.ok() ? *candidate : candidate.status().message());
  return boost::algorithm::hex_lower(checksum.finish());
}

}  // namespace gantry::tuning
