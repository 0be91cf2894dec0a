// Buffers, and published buffers.
#include "client/c/handles.h"

namespace gantry::c {
namespace {

Result<gantry_buffer> new_buffer(Client& client, std::uint64_t size, std::uint64_t flags) {
  GANTRY_TRY(check_flags("gantry_buffer_new", flags, GANTRY_BUFFER_HOST));
  if ((flags & GANTRY_BUFFER_HOST) == 0) {
    auto buffer = client.buffer<std::byte>(size);
    GANTRY_TRY(buffer);
    return gantry_buffer{std::move(buffer).value()};
  }
  auto buffer = client.host_buffer<std::byte>(size);
  GANTRY_TRY(buffer);
  void* memory = buffer->span().data();
  return gantry_buffer{std::move(buffer).value(), memory};
}

Result<std::uint64_t> publish_tensors(Client& client, const char* name,
                                      std::span<const gantry_tensor_data> given) {
  std::vector<TensorData> tensors;
  for (const gantry_tensor_data& tensor : given) {
    const auto type = to_type(tensor.type);
    if (!type.ok()) return within(fmt::format("tensor '{}'", text(tensor.name)), type.status());
    tensors.push_back({text(tensor.name),
                       *type,
                       {tensor.shape, tensor.shape + tensor.rank},
                       to_bytes(tensor.data, tensor.size)});
  }
  return client.publish(text(name), tensors);
}

gantry_error* give_generation(const Result<std::uint64_t>& result, uint64_t* generation) {
  if (generation != nullptr) *generation = result.ok() ? *result : 0;
  return to_error(result.status());
}

}  // namespace
}  // namespace gantry::c

using namespace gantry::c;

gantry_error* gantry_buffer_new(gantry_client* client, uint64_t size, uint64_t flags,
                                gantry_buffer** buffer) {
  return hand_over(new_buffer(client->client, size, flags), buffer);
}

void gantry_buffer_free(gantry_buffer* buffer) { delete buffer; }

gantry_view gantry_buffer_view(const gantry_buffer* buffer) {
  return buffer != nullptr ? from_view(buffer->buffer) : gantry_view{};
}

void* gantry_buffer_host_memory(const gantry_buffer* buffer) { return buffer->host_memory; }

gantry_error* gantry_label(gantry_client* client, const gantry_buffer* buffer, const char* name,
                           int32_t type) {
  if (buffer == nullptr) return to_error(gantry::invalid("the buffer is NULL"));
  if (type == GANTRY_KEEP_TYPE) return to_error(client->client.label(buffer->buffer, text(name)));
  const auto element = to_type(static_cast<uint32_t>(type));
  return to_error(element.ok() ? client->client.label(buffer->buffer, text(name), *element)
                               : element.status());
}

gantry_error* gantry_write(gantry_client* client, gantry_view to, const void* data, size_t size) {
  return to_error(client->client.write(to_view(to), to_bytes(data, size)));
}

gantry_error* gantry_read(gantry_client* client, gantry_view from, void* data, size_t size) {
  return to_error(client->client.read(to_view(from), std::span(static_cast<std::byte*>(data), size)));
}

gantry_error* gantry_map(gantry_client* client, gantry_buffer* buffer, void** data, int32_t* cuda_device) {
  *data = nullptr;
  if (!buffer->mapped) {
    auto mapped = client->client.map(buffer->buffer);
    if (!mapped.ok()) return to_error(mapped.status());
    buffer->mapped = std::move(mapped).value();
  }
  *data = buffer->mapped->data.get();
  *cuda_device = buffer->mapped->cuda_device;
  return nullptr;
}

gantry_error* gantry_publish_file(gantry_client* client, const char* name, const char* path,
                                  uint64_t* generation) {
  return give_generation(client->client.publish(text(name), text(path)), generation);
}

gantry_error* gantry_publish(gantry_client* client, const char* name, const gantry_tensor_data* tensors,
                             size_t count, uint64_t* generation) {
  return give_generation(publish_tensors(client->client, name, {tensors, count}), generation);
}

gantry_error* gantry_unpublish(gantry_client* client, const char* name) {
  return to_error(client->client.unpublish(text(name)));
}

gantry_error* gantry_published_open(gantry_client* client, const char* name, gantry_published** published) {
  return hand_over(client->client.open(text(name)), published);
}

void gantry_published_free(gantry_published* published) { delete published; }

const char* gantry_published_name(const gantry_published* published, size_t index) {
  return index < published->names.size() ? published->names[index].c_str() : nullptr;
}

gantry_error* gantry_published_tensor(gantry_published* published, const char* name, gantry_tensor* tensor) {
  *tensor = {};
  const auto found = published->published.tensor(text(name));
  if (!found.ok()) return to_error(found.status());
  const gantry::Tensor& kept = published->tensors.try_emplace(text(name), *found).first->second;
  const auto shape = kept.shape.values();
  *tensor = {from_view(kept.data), static_cast<uint32_t>(kept.type), static_cast<uint32_t>(shape.size()),
             shape.data(), nullptr};
  return nullptr;
}

gantry_error* gantry_published_stored_type(const gantry_published* published, const char* name,
                                           const char** stored_type) {
  const auto found = published->published.stored_type(text(name));
  *stored_type = found.ok() ? found->data() : nullptr;
  return to_error(found.status());
}
