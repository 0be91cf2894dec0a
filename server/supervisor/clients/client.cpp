#include "server/supervisor/clients/client.h"

#include "common/messages.h"
#include "server/loop/log.h"
#include "server/supervisor/clients/model_publisher.h"

namespace gantry::supervisor {
namespace {

constexpr std::size_t kMaxProgramBytes = 100;

}  // namespace

Client::Client(Services& services, ModelPublisher& publisher, Options options, ClientRings rings,
               SharedDescriptors producer, Peer& peer, Domain& domain, loop::Callback finished)
    : services_(services),
      publisher_(publisher),
      gpu_(domain.gpu()),
      options_(std::move(options)),
      rings_(std::move(rings)),
      peer_(&peer),
      domain_(&domain),
      finished_(std::move(finished)),
      calls_(id()),
      scope_({services, gpu_, options_.identity, calls_, [this] { return rings_.started(); },
              options_.hello.check()}) {
  scope_.handles().keep(options_.hello.kept_handles());
  options_.hello.clear_kept_handles();
  if (options_.hello.program().size() > kMaxProgramBytes) options_.hello.clear_program();
  services_.metrics.supervisor().clients.add();
  gpu_.stats->clients.add();
  if (services_.trace != nullptr) services_.trace->add(info());
  // The queue sends nothing until a worker has taken the client, so the answer means that batches can run.
  calls_.call(drain_request(0), [this, producer = std::move(producer)](const Answer& answer) {
    if (!answer.status.ok()) return drop(answer.status);
    v1::AttachResponse response;
    *response.mutable_welcome()->mutable_device() = gpu_.device;
    response.mutable_welcome()->set_examines(true);
    respond({}, std::move(response), producer);
  });
  domain.add(*this);
}

v1::ClientInfo Client::info() const {
  v1::ClientInfo info;
  info.set_id(id());
  info.set_identity(identity().name);
  info.set_program(options_.hello.program());
  info.set_pid(options_.hello.pid());
  info.set_transport(options_.grpc ? "grpc" : "shm");
  info.set_gpu(gpu_.index());
  return info;
}

Duration Client::time_limit() const {
  const std::chrono::milliseconds limit = services_.settings.limits.batch_time;
  const std::uint64_t asked = options_.hello.batch_time_limit_ms();
  return asked != 0 && std::cmp_less(asked, limit.count()) ? std::chrono::milliseconds(asked) : limit;
}

void Client::respond(const Status& status, v1::AttachResponse response,
                     const SharedDescriptors& descriptors) {
  set_error(response, status);
  if (peer_ != nullptr) peer_->respond(std::move(response), descriptors);
}

template <typename Fill>
auto Client::respond_with(Fill fill) {
  return [this, fill](auto result) {
    v1::AttachResponse response;
    if (result.ok()) fill(response, std::move(*result));
    respond(result.status(), std::move(response));
  };
}

template <typename Callback>
auto Client::while_open(const Callback& callback) {
  return [open = std::weak_ptr(open_), callback](auto&&... arguments) {
    if (!open.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
  };
}

void Client::handle(v1::AttachRequest request) {
  GANTRY_CHECK(services_.thread.is_current() && !closing());
  if (const Status refusal = start(request); !refusal.ok()) respond(refusal);
}

Status Client::start(v1::AttachRequest& request) {
  const std::uint64_t after = rings_.submitted();
  const Handle kept(request.kept_handle());
  Kernels& kernels = scope_.kernels();
  const auto done = [this](const Status& status) { respond(status); };
  const auto on_kernel = respond_with([](v1::AttachResponse& response, Handle added) {
    response.mutable_kernel()->set_handle(added.value());
  });
  const auto on_data = respond_with(
      [](v1::AttachResponse& response, v1::Chunk data) { *response.mutable_data() = std::move(data); });
  const auto on_publication = respond_with([](v1::AttachResponse& response, v1::Publication publication) {
    *response.mutable_publication() = std::move(publication);
  });
  const auto on_model = respond_with([](v1::AttachResponse& response, v1::ModelInfo model) {
    *response.mutable_model() = std::move(model);
  });
  const auto on_evicted = respond_with([this](v1::AttachResponse& response, std::uint64_t evicted) {
    response.mutable_cache_change()->set_evicted(evicted);
    response.mutable_cache_change()->set_epoch(services_.metrics.epoch());
  });
  switch (request.request_case()) {
    case v1::AttachRequest::kDefineKernel:
      return kernels.add(std::move(*request.mutable_define_kernel()), kept, on_kernel);
    case v1::AttachRequest::kDefineRecordedKernel:
      return kernels.add_recorded(request.define_recorded_kernel(), on_kernel);
    case v1::AttachRequest::kUploadCode:
      GANTRY_TRY(kernels.upload(request.upload_code()));
      respond({});
      return {};
    case v1::AttachRequest::kReloadKernel:
      return reload_kernel(request.reload_kernel(), on_evicted);
    case v1::AttachRequest::kEvictKernel:
      return kernels.evict(Handle(request.evict_kernel().handle()), on_evicted);
    case v1::AttachRequest::kReleaseKernel:
      return kernels.release(Handle(request.release_kernel().handle()), after, done);
    case v1::AttachRequest::kCreateBuffer:
      return scope_.create_buffer(request.create_buffer(), std::bind_front(&Client::on_buffer, this));
    case v1::AttachRequest::kFreeBuffer:
      return scope_.free_buffer(Handle(request.free_buffer().handle()), after, done);
    case v1::AttachRequest::kLabelBuffer:
      return scope_.label_buffer(request.label_buffer(), done);
    case v1::AttachRequest::kWriteBuffer:
      return scope_.write(std::move(*request.mutable_write_buffer()), after, done);
    case v1::AttachRequest::kReadBuffer:
      return scope_.read(request.read_buffer(), after, on_data);
    case v1::AttachRequest::kExportBuffer:
      return export_buffer(Handle(request.export_buffer().handle()));
    case v1::AttachRequest::kPublish:
      return scope_.publish(request.publish(), after, on_publication);
    case v1::AttachRequest::kUnpublish:
      return unpublish(request);
    case v1::AttachRequest::kPublishModel:
      return publish_model(std::move(*request.mutable_publish_model()), while_open(on_model));
    case v1::AttachRequest::kOpenModel:
      open_model(request.open_model(), while_open(on_model));
      return {};
    case v1::AttachRequest::kOpenPublished:
      return scope_.open_published(request.open_published(), kept, on_publication);
    case v1::AttachRequest::kAskDisturbed:
      answer_disturbed();
      return {};
    case v1::AttachRequest::kHello:
      return invalid("this client has said hello already");
    case v1::AttachRequest::kSubmit:
    case v1::AttachRequest::kCall:
      return invalid("a shared-memory client submits through its ring");
    default:
      return {Code::kUnimplemented, "the request is empty, or newer than this daemon"};
  }
}

Status Client::reload_kernel(const v1::ReloadKernel& request, const OnResult<std::uint64_t>& on_evicted) {
  const Handle kernel(request.handle());
  const auto next = scope_.kernels().revise(kernel, request, "", identity());
  GANTRY_TRY(next);
  scope_.kernels().reload({{kernel, *next}}, rings_.submitted(), [on_evicted](const Status& status) {
    status.ok() ? on_evicted(std::uint64_t{0}) : on_evicted(status);
  });
  return {};
}

Status Client::publish_model(v1::PublishModel request, const OnResult<v1::ModelInfo>& done) {
  const auto owner = identity().acting_for(request.identity());
  GANTRY_TRY(owner);
  if (*owner != identity().name && gpu_.workers.exclusive()) {
    return error(Code::kFailedPrecondition,
                 "GPU {} is in exclusive-process mode, which serves one identity at a time, so {} must "
                 "publish the model itself",
                 gpu_.index(), *owner);
  }
  if (request.only_check()) {
    GANTRY_TRY(publisher_.check(*owner, request));
    done(v1::ModelInfo());
    return {};
  }
  std::vector<SharedDefinition> kernels;
  for (const std::uint64_t handle : request.kernels()) {
    if (kernels.size() == services_.settings.limits.kernels)
      return over_limit("kernels in a model", kernels.size(), "--max-kernels");
    const auto kernel = scope_.kernels().find(Handle(handle));
    GANTRY_TRY(kernel);
    kernels.push_back((*kernel)->definition);
  }
  const Handle weights(request.weights());
  const std::uint64_t weights_bytes = request.model().weights_bytes();
  const auto candidate = publisher_.make_candidate(*owner, std::move(request), kernels, gpu_);
  GANTRY_TRY(candidate);

  if (weights == Handle() && weights_bytes == 0) {
    publisher_.publish(*candidate, std::nullopt, done);
    return {};
  }
  return scope_.give_up_weights(weights, weights_bytes, rings_.submitted(),
                                [this, candidate = *candidate, done](Result<Edition> edition) {
                                  if (!edition.ok()) return done(edition.status());
                                  publisher_.publish(candidate, std::move(edition).value(), done);
                                });
}

Status Client::unpublish(const v1::AttachRequest& request) {
  const auto owner = identity().acting_for(request.identity());
  GANTRY_TRY(owner);
  publisher_.unpublish(*owner, request.unpublish(),
                       while_open([this](const Status& status) { respond(status); }));
  return {};
}

void Client::open_model(const std::string& name, const OnResult<v1::ModelInfo>& done) {
  const auto describe = [&models = services_.models, owner = identity().name, name] {
    return models.describe(owner, name);
  };
  services_.models.when_settled(identity().name, name, while_open([this, describe, done] {
                                  const auto model = describe();
                                  if (!model.ok()) return done(model.status());
                                  domain().models().serve(model->number(),
                                                          [describe, done](const Status& status) {
                                                            status.ok() ? done(describe()) : done(status);
                                                          });
                                }));
}

void Client::answer_disturbed() {
  const std::optional<std::uint64_t> work = services_.work_of_others(id());
  v1::AttachResponse response;
  response.set_disturbed(std::exchange(work_of_others_, work) != work || !work);
  respond({}, std::move(response));
}

// A host buffer's response carries its memory, which the peer maps.
void Client::on_buffer(const Result<Handle>& created) {
  if (!created.ok()) return respond(created.status());
  v1::AttachResponse response;
  response.mutable_buffer()->set_handle(created->value());
  const Buffers::Buffer& buffer = *scope_.buffers().find(*created).value();
  const Arena::Segment& segment = *buffer.placement.segment;
  if (segment.extent.host()) response.mutable_buffer()->set_offset(buffer.margin);
  respond({}, std::move(response),
          segment.extent.host() ? SharedDescriptors{segment.descriptor} : SharedDescriptors());
}

Status Client::export_buffer(Handle exported) {
  const auto buffer = scope_.find_writable(exported);
  GANTRY_TRY(buffer);
  const Arena::Segment* segment = (*buffer)->placement.segment;
  v1::AttachResponse response;
  response.mutable_exported()->set_offset((*buffer)->address() - segment->extent.address());
  response.mutable_exported()->set_memory_size(segment->extent.size());
  response.mutable_exported()->set_cuda(!segment->extent.host() && gpu_.device.kind() == "cuda");
  scope_.note_mapped(exported, [this, response, memory = segment->descriptor](const Status& noted) {
    noted.ok() ? respond({}, response, {memory}) : respond(noted);
  });
  return {};
}

void Client::call_directly(protocol::ToWorker request, SharedDescriptors descriptors, OnAnswer on_answer) {
  request.set_client(id());
  worker_->call(std::move(request), std::move(descriptors), std::move(on_answer));
}

void Client::close() {
  GANTRY_CHECK(services_.thread.is_current());
  if (closing()) return;
  peer_ = nullptr;
  open_.reset();
  services_.metrics.supervisor().clients.subtract();
  gpu_.stats->clients.subtract();
  rings_.hang_up();
  scope_.subscriptions().stop_following();
  leave_if_wanted();
}

void Client::drop(const Status& reason) {
  Peer* peer = peer_;
  close();
  if (peer != nullptr) peer->dropped(reason);
}

void Client::drain_and_drop(const Status& reason) {
  calls_.call(drain_request(rings_.submitted()), [this, reason](const Answer& /*answer*/) { drop(reason); });
}

void Client::move_to(Domain& domain) {
  if (closing() || &domain == &this->domain()) return;
  GANTRY_CHECK(&domain.gpu() == &gpu_ && domain.identity() == identity().name);
  domain.expect_arrival(+1);
  if (destination_ != nullptr) destination_->expect_arrival(-1);
  destination_ = &domain;
  leave_if_wanted();
}

void Client::attach(Worker& worker) {
  GANTRY_CHECK(state_ == State::kDetached);
  worker_ = &worker;
  state_ = State::kAttaching;
  // The worker takes batches as soon as it has the client, so every buffer must be mapped by then.
  Join mapped([this](const Answers& answers, const Status& /*failure*/) {
    const auto failed = std::ranges::find_if(answers, [](const Answer& each) { return !each.status.ok(); });
    failed == answers.end() ? add_to_worker() : back_off(failed->status);
  });
  scope_.for_each_segment([&](const protocol::Segment& extent, const SharedDescriptor& descriptor) {
    if (descriptor.valid()) call_directly(map_request(extent), {descriptor}, mapped.one_more());
  });
  mapped.seal();
}

void Client::add_to_worker() {
  if (!closing()) scope_.subscriptions().catch_up();
  protocol::ToWorker add;
  add.mutable_add_client()->set_fallback(options_.hello.fallback());
  add.mutable_add_client()->set_grpc(options_.grpc);
  add.mutable_add_client()->set_high_priority(options_.hello.high_priority());
  add.mutable_add_client()->set_last_suspect(rings_.last_suspect());
  add.mutable_add_client()->set_check(options_.hello.check());
  add.mutable_add_client()->set_allow_nan(options_.hello.allow_nan());
  add.mutable_add_client()->set_step_milliseconds(
      std::max<std::int64_t>((step_until_ - Clock::now()) / std::chrono::milliseconds(1), 0));
  scope_.describe(*add.mutable_add_client());
  call_directly(std::move(add), rings_.for_worker(), [this](const Answer& answer) {
    if (!answer.status.ok()) return back_off(answer.status);
    refused_ = false;
    state_ = State::kAttached;
    wants_to_leave() ? leave_if_wanted() : calls_.connect(*worker_);
  });
}

void Client::back_off(const Status& cause) {
  if (!std::exchange(refused_, true))
    log::warn("the worker cannot take client {}, which keeps its buffers: {}", id(), cause.message());
  unmap_all([this, reason = within("the worker cannot take this client", cause)] {
    retry_.after(std::chrono::seconds(1),
                 [this, worker = std::exchange(worker_, nullptr)] { attach(*worker); });
    state_ = State::kDetached;
    if (wants_to_leave()) return left();
    if (!domain_->give_up_retrying()) fail_waiting(reason);
  });
}

void Client::detach() {
  worker_ = nullptr;
  state_ = State::kDetached;
  retry_.cancel();
  calls_.disconnect();
  leave_if_wanted();
}

void Client::fail_waiting(const Status& reason) {
  rings_.drop_waiting(reason.message());
  calls_.fail_all(reason);
}

void Client::leave_if_wanted() {
  if (!wants_to_leave()) return;
  if (state_ == State::kDetached) return left();
  if (state_ != State::kAttached) return;
  state_ = State::kLeaving;
  calls_.pause();
  protocol::ToWorker remove;
  remove.mutable_remove_client()->set_gone(closing());
  call_directly(std::move(remove), {}, [this](const Answer& /*answer*/) {
    calls_.disconnect();
    unmap_all([this] { left(); });
  });
}

// The client's addresses may be used again only once this worker has let go of them.
void Client::unmap_all(const loop::Callback& then) {
  Join unmapped([then](const Answers& /*answers*/, const Status& /*failure*/) { then(); });
  scope_.for_each_segment([&](const protocol::Segment& extent, const SharedDescriptor& /*descriptor*/) {
    call_directly(unmap_request(extent), {}, unmapped.one_more());
  });
  unmapped.seal();
}

void Client::left() {
  retry_.cancel();
  worker_ = nullptr;
  state_ = closing() ? State::kGone : State::kDetached;
  domain_->remove(*this);
  if (destination_ != nullptr) {
    domain_ = std::exchange(destination_, nullptr);
    domain_->expect_arrival(-1);
  }
  if (!closing()) return domain_->add(*this);
  services_.loop.post([this] {
    calls_.fail_all({Code::kCancelled, "the client has gone"});
    std::exchange(finished_, {})();
  });
}

}  // namespace gantry::supervisor
