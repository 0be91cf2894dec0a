#include "client/job/resources.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "client/job/files.h"
#include "client/src/tensor_file.h"
#include "common/errors.h"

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
    auto made = client.buffer<std::byte>(size);
    GANTRY_TRY(made);
    buffer.owner = std::move(*made);
  }
  buffer.view = buffer.owner;
  return {};
}

Status check_type(const BufferDefinition& definition, ScalarType found) {
  if (definition.type.empty() || definition.type == to_string(found)) return {};
  return invalid("its type is given as {}, and the tensor holds {}", definition.type, to_string(found));
}

Result<LiveBuffer> load_buffer(Client& client, const BufferDefinition& definition,
                               const std::filesystem::path& path) {
  const auto file = detail::TensorFile::read(path);
  GANTRY_TRY(file);
  const auto tensor = file->find(definition.tensor);
  GANTRY_TRY(within(path.string(), tensor.status()));
  LiveBuffer buffer{(*tensor)->type};
  GANTRY_TRY(check_type(definition, buffer.type));
  GANTRY_TRY(allocate(client, (*tensor)->bytes.size(), definition.host, buffer));
  GANTRY_TRY(client.write(buffer.view, (*tensor)->bytes));
  return buffer;
}

Result<LiveBuffer> open_buffer(const BufferDefinition& definition, const Published& published) {
  const auto tensor = published.tensor(definition.tensor);
  GANTRY_TRY(tensor);
  GANTRY_TRY(check_type(definition, tensor->type));
  return LiveBuffer{.type = tensor->type, .view = tensor->data};
}

Result<LiveBuffer> create_buffer(Client& client, const BufferDefinition& definition) {
  if (definition.file) return load_buffer(client, definition, *definition.file);
  const auto type = parse_scalar_type(definition.type);
  if (!type) {
    return invalid("unknown type '{}'; use i8 to i64, u8 to u64, f16, bf16, f32, f64 or bool",
                   definition.type);
  }
  const auto size = size_in_bytes(*type, definition);
  GANTRY_TRY(size);
  const auto values = pack(*type, definition.values, "values");
  GANTRY_TRY(values);

  LiveBuffer buffer{*type};
  GANTRY_TRY(allocate(client, *size, definition.host, buffer));
  if (definition.fill) {
    Batch batch;
    GANTRY_TRY(within("fill", add_fill(batch, buffer, *definition.fill)));
    GANTRY_TRY(client.submit(batch).wait());
  } else if (!values->empty()) {
    GANTRY_TRY(client.write(buffer.view, *values));
  }
  return buffer;
}

}  // namespace

Result<const LiveKernel*> Resources::kernel(const std::string& name) {
  if (const auto live = kernels_.find(name); live != kernels_.end()) return &live->second;
  const auto definition = job_.kernels.find(name);
  if (definition == job_.kernels.end()) return invalid("the job has no kernel '{}'", name);

  const std::string context = fmt::format("kernel '{}'", name);
  const auto spec = load_kernel(definition->second);
  GANTRY_TRY(within(context, spec.status()));
  auto signature = Signature::parse(spec->params, spec->dynamic);
  GANTRY_TRY(within(context, signature.status()));
  auto handle = client_.kernel(*spec);
  GANTRY_TRY(handle);
  return &kernels_.emplace(name, LiveKernel{std::move(*handle), std::move(*signature)}).first->second;
}

Result<const LiveBuffer*> Resources::buffer(const std::string& name) {
  if (const auto live = buffers_.find(name); live != buffers_.end()) return &live->second;
  const auto definition = job_.buffers.find(name);
  if (definition == job_.buffers.end()) return invalid("the job has no buffer '{}'", name);

  const BufferDefinition& wanted = definition->second;
  if (wanted.published && !published_.contains(*wanted.published)) {
    auto opened = client_.open(*wanted.published);
    GANTRY_TRY(within(fmt::format("buffer '{}'", name), opened.status()));
    published_.emplace(*wanted.published, std::move(*opened));
  }
  auto created = wanted.published ? open_buffer(wanted, published_.at(*wanted.published))
                                  : create_buffer(client_, wanted);
  GANTRY_TRY(within(fmt::format("buffer '{}'", name), created.status()));
  return &buffers_.emplace(name, std::move(*created)).first->second;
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
