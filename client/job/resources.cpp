#include "client/job/resources.h"

#include <array>
#include <cstring>
#include <limits>

#include "client/job/arguments.h"
#include "client/job/files.h"
#include "client/src/internals.h"
#include "common/errors.h"
#include "common/messages.h"

namespace gantry::job {
namespace {

Result<std::size_t> size_in_bytes(ScalarType type, const BufferDefinition& definition) {
  if (!definition.count) return definition.values.size() * size_of(type);
  const auto count = to_bits(ScalarType::kU64, *definition.count);
  GANTRY_TRY(within("count", count.status()));
  if (*count > std::numeric_limits<std::size_t>::max() / size_of(type)) {
    return error(Code::kResourceExhausted, "a count of {} is more than memory can hold", *count);
  }
  return *count * size_of(type);
}

Status allocate(Client& client, std::size_t size, bool host, LiveBuffer& buffer) {
  if (host) {
    auto made = client.host_buffer<std::byte>(size);
    GANTRY_TRY(made);
    buffer.host_memory = made->span();
    buffer.owner = std::move(*made);
  } else {
    GANTRY_TRY(move_into(buffer.owner, client.buffer<std::byte>(size)));
  }
  buffer.view = buffer.owner;
  return {};
}

// A job may give the type as which the tensor is seen, or its stored type.
Status check_type(const BufferDefinition& definition, ScalarType found, std::string_view stored_type) {
  const std::string& given = definition.type;
  if (given.empty() || given == to_string(found) || given == stored_type) return {};
  return invalid("its type is given as {}, and the tensor holds {}", given,
                 stored_type.empty() ? to_string(found) : stored_type);
}

Result<LiveBuffer> load_buffer(Client& client, const BufferDefinition& definition,
                               const detail::TensorFile& file) {
  const auto tensor = find_tensor(definition, file);
  GANTRY_TRY(tensor);
  LiveBuffer buffer{(*tensor)->type};
  GANTRY_TRY(allocate(client, (*tensor)->size, definition.host, buffer));
  const auto write = [&](std::size_t /*index*/, std::uint64_t offset, std::span<const std::byte> piece) {
    return client.write(from_offset(buffer.view, offset), piece);
  };
  GANTRY_TRY(file.read(std::array{*tensor}, write));
  return buffer;
}

Result<LiveBuffer> create_buffer(Client& client, const BufferDefinition& definition) {
  const auto listed = listed_buffer(definition);
  GANTRY_TRY(listed);
  LiveBuffer buffer{listed->type};
  GANTRY_TRY(allocate(client, listed->size, definition.host, buffer));
  if (definition.fill) {
    Batch batch;
    GANTRY_TRY(within("fill", add_fill(batch, buffer, *definition.fill)));
    GANTRY_TRY(client.submit(batch).wait());
  } else if (!listed->values.empty()) {
    GANTRY_TRY(client.write(buffer.view, listed->values));
  }
  return buffer;
}

}  // namespace

Resources::Resources(const Job& job, Client& client) : job_(job), client_(client) {
  for (const auto& [name, buffer] : job.buffers) {
    if (buffer.file) ++files_[*buffer.file].buffers_left;
  }
}

Result<const LiveKernel*> Resources::kernel(const std::string& name) {
  if (const auto live = kernels_.find(name); live != kernels_.end()) return &live->second;
  const auto definition = job_.kernels.find(name);
  if (definition == job_.kernels.end()) return invalid("the job has no kernel '{}'", name);

  const std::string context = fmt::format("kernel '{}'", name);
  auto described = load_kernel(definition->second);
  GANTRY_TRY(within(context, described.status()));
  auto signature = signature_of(described->definition);
  GANTRY_TRY(within(context, signature.status()));
  auto handle = detail::define_kernel(client_, std::move(*described));
  GANTRY_TRY(handle);
  return &kernels_.emplace(name, LiveKernel{std::move(*handle), std::move(*signature)}).first->second;
}

Result<const LiveBuffer*> Resources::buffer(const std::string& name) {
  if (const auto live = buffers_.find(name); live != buffers_.end()) return &live->second;
  const auto definition = job_.buffers.find(name);
  if (definition == job_.buffers.end()) return invalid("the job has no buffer '{}'", name);

  const BufferDefinition& wanted = definition->second;
  auto created = wanted.published ? from_published(wanted)
                 : wanted.file    ? from_file(wanted)
                                  : create_buffer(client_, wanted);
  const std::string context = fmt::format("buffer '{}'", name);
  GANTRY_TRY(within(context, created.status()));
  // The label comes after the contents, so that a NaN among those is not one that an item has made.
  if (!wanted.published) GANTRY_TRY(within(context, client_.label(created->owner, name, created->type)));
  return &buffers_.emplace(name, std::move(*created)).first->second;
}

Result<LiveBuffer> Resources::from_published(const BufferDefinition& definition) {
  const std::string& name = *definition.published;
  if (!published_.contains(name)) {
    auto opened = client_.open(name);
    GANTRY_TRY(opened);
    published_.emplace(name, std::move(*opened));
  }
  const Published& published = published_.at(name);
  const auto tensor = published.tensor(definition.tensor);
  GANTRY_TRY(tensor);
  GANTRY_TRY(check_type(definition, tensor->type, published.stored_type(definition.tensor).value()));
  return LiveBuffer{.type = tensor->type, .view = tensor->data};
}

Result<LiveBuffer> Resources::from_file(const BufferDefinition& definition) {
  SharedFile& file = files_.at(*definition.file);
  if (!file.opened) GANTRY_TRY(move_into(file.opened, detail::TensorFile::open(*definition.file)));
  auto buffer = load_buffer(client_, definition, *file.opened);
  if (buffer.ok() && --file.buffers_left == 0) file.opened.reset();
  return buffer;
}

Result<ListedBuffer> listed_buffer(const BufferDefinition& definition) {
  const auto type = parse_scalar_type(definition.type);
  if (!type) {
    return invalid("unknown type '{}'; use i8 to i64, u8 to u64, f16, bf16, f32, f64 or bool",
                   definition.type);
  }
  const auto size = size_in_bytes(*type, definition);
  GANTRY_TRY(size);
  auto values = pack(*type, definition.values, "values");
  GANTRY_TRY(values);
  return ListedBuffer{*type, *size, std::move(*values)};
}

Result<const detail::FileTensor*> find_tensor(const BufferDefinition& definition,
                                              const detail::TensorFile& file) {
  auto tensor = file.find(definition.tensor);
  GANTRY_TRY(tensor);
  GANTRY_TRY(check_type(definition, (*tensor)->type, (*tensor)->stored_type));
  return tensor;
}

Result<std::vector<std::byte>> pack(ScalarType type, std::span<const Literal> values,
                                    std::string_view label) {
  const std::size_t size = size_of(type);
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto bits = to_bits(type, values[i]);
    if (!bits.ok()) return within(fmt::format("{}[{}]", label, i), bits.status());
    std::memcpy(&bytes[i * size], &*bits, size);
  }
  return bytes;
}

Status add_fill(Batch& batch, const LiveBuffer& buffer, const Literal& value) {
  const auto bits = to_bits(buffer.type, value);
  GANTRY_TRY(bits);
  batch.fill_bytes(buffer.view, std::as_bytes(std::span(&*bits, 1)).first(size_of(buffer.type)));
  return {};
}

}  // namespace gantry::job
