// Publishing tensors and models, and opening published tensors.
#include "gantry/published.h"

#include <algorithm>
#include <map>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/internals.h"
#include "client/src/kernel_message.h"
#include "client/src/model_kernels.h"
#include "client/src/tensor_file.h"
#include "common/model/file.h"
#include "common/tensor_size.h"
#include "common/text.h"

namespace gantry {
namespace {

Status check_text(std::string_view name) {
  return is_utf8(std::string(name)) ? Status() : invalid("a name must be UTF-8");
}

Status check_text(std::string_view name, const PublishOptions& options) {
  return is_utf8(options.identity) ? check_text(name) : invalid("an identity must be UTF-8");
}

// Sends a request to publish that names no buffer yet. The daemon judges the rest of it first, so if it only
// misses the buffer, filling one is worthwhile.
Status check_all_but_the_buffer(detail::ClientState& client, const v1::AttachRequest& request) {
  const Status verdict = client.call(request).status();
  return verdict.code() == Code::kNotFound ? Status() : verdict;
}

// Makes a buffer that can be published. Its owner frees it, unless the daemon has taken it.
Result<std::unique_ptr<detail::BufferState>> create_for_publishing(
    const std::shared_ptr<detail::ClientState>& client, std::uint64_t size) {
  v1::AttachRequest create;
  create.mutable_create_buffer()->set_size(size);
  create.mutable_create_buffer()->set_for_publishing(true);
  const auto created = client->call(std::move(create));
  GANTRY_TRY(created);
  auto owner = std::make_unique<detail::BufferState>();
  owner->client = client;
  owner->view = {created->buffer().handle(), 0, size};
  return owner;
}

// The request that publishes some tensors, which are laid out in the order in which they are added.
class Layout {
 public:
  Layout(std::string_view name, const PublishOptions& options) {
    request_.mutable_publish()->set_name(std::string(name));
    request_.mutable_publish()->set_identity(options.identity);
  }

  Status add(const std::string& name, ScalarType type, std::span<const std::int64_t> shape,
             const std::string& stored_type, std::uint64_t size) {
    GANTRY_TRY(check_text(name));
    GANTRY_TRY(within(detail::tensor_named(name), detail::check_size(type, shape, size)));
    v1::PublishedTensor& message = *request_.mutable_publish()->add_tensors();
    message.set_name(name);
    message.set_type(std::string(to_string(type)));
    message.mutable_shape()->Add(shape.begin(), shape.end());
    message.set_stored_type(stored_type);
    message.set_offset((size_ + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment);
    size_ = message.offset() + size;
    return {};
  }

  // Makes a buffer, has `fill` give it the tensors' bytes, and publishes it.
  Result<v1::AttachResponse> publish(const std::shared_ptr<detail::ClientState>& client,
                                     const std::function<Status(const detail::TensorFile::Sink&)>& fill) && {
    GANTRY_TRY(check_all_but_the_buffer(*client, request_));
    const auto buffer = create_for_publishing(client, size_);
    GANTRY_TRY(buffer);
    const std::uint64_t handle = (*buffer)->view.handle;
    GANTRY_TRY(fill([&](std::size_t index, std::uint64_t offset, std::span<const std::byte> piece) {
      return client->write(handle, request_.publish().tensors(static_cast<int>(index)).offset() + offset,
                           piece);
    }));
    request_.mutable_publish()->set_buffer(handle);
    return client->call(std::move(request_), nullptr, handle);
  }

 private:
  v1::AttachRequest request_;
  std::uint64_t size_ = 0;
};

Result<const detail::OpenedTensor*> find_opened(const Published& published, std::string_view name) {
  const auto& state = detail::Access::state<const UntypedBuffer>(published);
  if (!state) return error(Code::kNotFound, "the published buffer was never opened, or has been moved from");
  const auto found = detail::choose_tensor(state->tensors, name);
  GANTRY_TRY(found);
  return &(*found)->second;
}

// Both ways of publishing tensors lay them out by name, so that the same shapes give the same offsets.
Result<v1::AttachResponse> publish_tensors(const std::shared_ptr<detail::ClientState>& client,
                                           std::string_view name, const detail::TensorFile& file,
                                           const PublishOptions& options) {
  Layout layout(name, options);
  std::vector<const detail::FileTensor*> ordered;
  for (const auto& [key, tensor] : file.tensors()) {
    GANTRY_TRY(file.find(key));
    GANTRY_TRY(layout.add(key, tensor.type, tensor.shape, tensor.stored_type, tensor.size));
    ordered.push_back(&tensor);
  }
  return std::move(layout).publish(client, [&](const auto& sink) { return file.read(ordered, sink); });
}

// Asks whether the daemon would refuse the model for its description. The items can take MiB, and the daemon
// does not read them for this, so the shortest that it accepts stand in for them.
Status check_description(detail::ClientState& client, v1::AttachRequest request) {
  request.mutable_publish_model()->set_only_check(true);
  for (v1::ModelSize& size : *request.mutable_publish_model()->mutable_model()->mutable_sizes())
    size.set_items(std::string(8, '\0'));
  return client.call(std::move(request)).status();
}

// The daemon judges the description before any code is sent, and the kernels before the weights are read.
Result<v1::AttachResponse> publish_model(const std::shared_ptr<detail::ClientState>& client,
                                         std::string_view name, const model::File& file,
                                         const PublishOptions& options) {
  v1::AttachRequest request;
  v1::PublishModel& publish = *request.mutable_publish_model();
  publish.set_name(std::string(name));
  publish.set_identity(options.identity);
  *publish.mutable_model() = file.model();
  GANTRY_TRY(check_description(*client, request));

  detail::ModelKernels kernels(client, file);
  const auto handles = kernels.define_all();
  GANTRY_TRY(handles);
  publish.mutable_kernels()->Add(handles->begin(), handles->end());

  std::unique_ptr<detail::BufferState> weights;
  if (const std::uint64_t size = file.model().weights_bytes(); size != 0) {
    GANTRY_TRY(within("the model's weights", move_into(weights, create_for_publishing(client, size))));
    publish.set_weights(weights->view.handle);
  }
  const std::uint64_t handle = publish.weights();
  GANTRY_TRY(file.read_weights([&](std::uint64_t start, std::span<const std::byte> piece) {
    return detail::in_small_parts(piece, [&](std::uint64_t offset, std::span<const std::byte> part) {
      return client->write(handle, start + offset, part);
    });
  }));
  return client->call(std::move(request), nullptr, handle);
}

}  // namespace

Result<v1::AttachResponse> detail::publish_file(Client& client, std::string_view name,
                                                const std::string& path, const PublishOptions& options) {
  GANTRY_TRY(check_text(name, options));
  auto input = TensorFile::open_input(path);
  GANTRY_TRY(input);
  if (model::File::recognises(*input)) {
    const auto file = model::File::open(path, std::move(*input));
    GANTRY_TRY(file);
    return publish_model(Access::state(client), name, *file, options);
  }
  const auto file = TensorFile::open(path, std::move(*input));
  GANTRY_TRY(file);
  return publish_tensors(Access::state(client), name, *file, options);
}

Result<std::uint64_t> Client::publish(std::string_view name, const std::string& path) {
  return publish(name, path, {});
}

Result<std::uint64_t> Client::publish(std::string_view name, const std::string& path,
                                      const PublishOptions& options) {
  const auto response = detail::publish_file(*this, name, path, options);
  GANTRY_TRY(response);
  return response->has_model() ? response->model().generation() : response->publication().generation();
}

Result<std::uint64_t> Client::publish(std::string_view name, std::span<const TensorData> tensors) {
  return detail::publish_stored(*this, name, tensors, {}, {});
}

Result<std::uint64_t> detail::publish_stored(Client& client, std::string_view name,
                                             std::span<const TensorData> tensors,
                                             const std::map<std::string, std::string>& stored_types,
                                             const PublishOptions& options) {
  GANTRY_TRY(check_text(name, options));
  std::vector<const TensorData*> ordered;
  for (const TensorData& tensor : tensors) ordered.push_back(&tensor);
  std::ranges::sort(ordered, {}, &TensorData::name);
  Layout layout(name, options);
  for (const TensorData* tensor : ordered) {
    const auto stored = stored_types.find(tensor->name);
    GANTRY_TRY(layout.add(tensor->name, tensor->type, tensor->shape,
                          stored != stored_types.end() ? stored->second : "", tensor->bytes.size()));
  }
  const auto response = std::move(layout).publish(Access::state(client), [&](const auto& sink) -> Status {
    for (std::size_t i = 0; i < ordered.size(); ++i) GANTRY_TRY(sink(i, 0, ordered[i]->bytes));
    return {};
  });
  GANTRY_TRY(response);
  return response->publication().generation();
}

Status Client::unpublish(std::string_view name) { return unpublish(name, {}); }

Status Client::unpublish(std::string_view name, const PublishOptions& options) {
  GANTRY_TRY(check_text(name, options));
  v1::AttachRequest request;
  request.set_identity(options.identity);
  request.set_unpublish(std::string(name));
  return state_->call(std::move(request)).status();
}

Result<Published> Client::open(std::string_view name) {
  GANTRY_TRY(check_text(name));
  v1::AttachRequest request;
  request.mutable_open_published()->set_name(std::string(name));
  const auto response = state_->call(std::move(request));
  GANTRY_TRY(response);
  const v1::Publication& publication = response->publication();
  Published published;
  auto& state = detail::Access::state<UntypedBuffer>(published) = std::make_unique<detail::BufferState>();
  state->client = state_;
  state->view = {publication.handle(), 0, publication.size()};
  for (const v1::PublishedTensor& tensor : publication.tensors()) {
    const auto type = parse_scalar_type(tensor.type());
    if (!type)
      return error(Code::kUnimplemented, "tensor '{}' has a type that is newer than this library",
                   tensor.name());
    const std::vector<std::int64_t> shape(tensor.shape().begin(), tensor.shape().end());
    const auto size = tensor_size(*type, shape);
    GANTRY_TRY(size);
    state->tensors[tensor.name()] = {
        {{publication.handle(), tensor.offset(), *size, type}, *type, std::span(shape)},
        tensor.stored_type()};
  }
  return published;
}

std::vector<std::string> Published::names() const {
  std::vector<std::string> all;
  if (const auto& state = detail::Access::state<const UntypedBuffer>(*this)) {
    for (const auto& [name, tensor] : state->tensors) all.push_back(name);
  }
  return all;
}

Result<Tensor> Published::tensor(std::string_view name) const {
  const auto found = find_opened(*this, name);
  GANTRY_TRY(found);
  return (*found)->tensor;
}

Result<std::string_view> Published::stored_type(std::string_view name) const {
  const auto found = find_opened(*this, name);
  GANTRY_TRY(found);
  return std::string_view((*found)->stored_type);
}

}  // namespace gantry
