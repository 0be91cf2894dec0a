// Publishing tensors, and opening what has been published.
#include "gantry/published.h"

#include <algorithm>

#include "client/src/access.h"
#include "client/src/kernel_message.h"
#include "client/src/session.h"
#include "client/src/tensor_file.h"

namespace gantry {
namespace {

constexpr std::uint64_t kTensorAlignment = 256;

Status check_text(std::string_view name) {
  return detail::is_utf8(std::string(name)) ? Status() : invalid("a name must be UTF-8");
}

// By name, so that the same shapes give the same offsets whatever the order of a file. Gives the size.
Result<std::uint64_t> lay_out(std::vector<const TensorData*>& tensors, v1::Publish& request) {
  std::ranges::sort(tensors, {}, &TensorData::name);
  std::uint64_t size = 0;
  for (const TensorData* tensor : tensors) {
    GANTRY_TRY(check_text(tensor->name));
    GANTRY_TRY(detail::check_size(*tensor));
    v1::PublishedTensor& message = *request.add_tensors();
    message.set_name(tensor->name);
    message.set_type(std::string(to_string(tensor->type)));
    message.mutable_shape()->Add(tensor->shape.begin(), tensor->shape.end());
    message.set_offset((size + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment);
    size = message.offset() + tensor->bytes.size();
  }
  return size;
}

}  // namespace

Result<std::uint64_t> Client::publish(std::string_view name, const std::string& path) {
  const auto file = detail::TensorFile::read(path);
  GANTRY_TRY(file);
  return publish(name, file->tensors());
}

Result<std::uint64_t> Client::publish(std::string_view name, std::span<const TensorData> tensors) {
  GANTRY_TRY(check_text(name));
  std::vector<const TensorData*> ordered;
  for (const TensorData& tensor : tensors) ordered.push_back(&tensor);
  v1::AttachRequest request;
  v1::Publish& message = *request.mutable_publish();
  const auto size = lay_out(ordered, message);
  GANTRY_TRY(size);

  v1::AttachRequest create;
  create.mutable_create_buffer()->set_size(*size);
  create.mutable_create_buffer()->set_for_publishing(true);
  const auto created = session_->call(std::move(create));
  GANTRY_TRY(created);
  const std::uint64_t handle = created->buffer().handle();
  // Frees the buffer, unless the daemon has taken it.
  const detail::BufferState owner{session_, {handle, 0, *size}, {}, {}};
  for (int i = 0; i < message.tensors_size(); ++i)
    GANTRY_TRY(session_->write(handle, message.tensors(i).offset(), ordered[i]->bytes));
  message.set_name(std::string(name));
  message.set_buffer(handle);
  const auto response = session_->call(std::move(request), nullptr, handle);
  GANTRY_TRY(response);
  return response->publication().generation();
}

Status Client::unpublish(std::string_view name) {
  GANTRY_TRY(check_text(name));
  v1::AttachRequest request;
  request.set_unpublish(std::string(name));
  return session_->call(std::move(request)).status();
}

Result<Published> Client::open(std::string_view name) {
  GANTRY_TRY(check_text(name));
  v1::AttachRequest request;
  request.mutable_open_published()->set_name(std::string(name));
  const auto response = session_->call(std::move(request));
  GANTRY_TRY(response);
  const v1::Publication& publication = response->publication();
  Published published;
  auto& state = detail::Access::state<UntypedBuffer>(published) = std::make_unique<detail::BufferState>();
  state->session = session_;
  state->view = {publication.handle(), 0, publication.size()};
  for (const v1::PublishedTensor& tensor : publication.tensors()) {
    const auto type = parse_scalar_type(tensor.type());
    if (!type)
      return error(Code::kUnimplemented, "tensor '{}' has a type that is newer than this library",
                   tensor.name());
    const std::vector<std::int64_t> shape(tensor.shape().begin(), tensor.shape().end());
    std::uint64_t bytes = size_of(*type);
    for (const std::uint64_t extent : tensor.shape()) bytes *= extent;
    state->tensors[tensor.name()] = {{publication.handle(), tensor.offset(), bytes}, *type, std::span(shape)};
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
  const std::vector<std::string> all = names();
  const auto index = detail::choose_tensor(all, name);
  GANTRY_TRY(index);
  return detail::Access::state<const UntypedBuffer>(*this)->tensors.at(all[*index]);
}

}  // namespace gantry
