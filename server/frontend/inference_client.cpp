#include "server/frontend/inference_client.h"

#include "common/messages.h"

namespace gantry::frontend {
namespace {

constexpr std::uint64_t kMostInferences = 1024;
constexpr std::uint64_t kMostInferenceBytes = 4 * wire::kRowsBytes;

// Gives v1::Call::start_within_us, in which 1 stands for a deadline that has passed.
std::uint64_t microseconds_until(TimePoint deadline) {
  if (deadline == TimePoint::max()) return 0;
  return std::max(deadline - Clock::now(), Duration()) / std::chrono::microseconds(1) + 1;
}

}  // namespace

Result<InferenceQuota::Share> InferenceQuota::reserve(std::uint64_t bytes, std::string_view holder) {
  if (load_->calls == kMostInferences || load_->bytes + bytes > kMostInferenceBytes) {
    return error(
        Code::kResourceExhausted,
        "{} has {} requests under way with {} bytes, and the limits are {} and {}; wait for some responses",
        holder, load_->calls, load_->bytes, kMostInferences, kMostInferenceBytes);
  }
  ++load_->calls;
  load_->bytes += bytes;
  return Share(nullptr, [load = load_, bytes](void* /*nothing*/) {
    --load->calls;
    load->bytes -= bytes;
  });
}

InferenceClient::InferenceClient(supervisor::Supervisor& supervisor, supervisor::Identity identity,
                                 bool high_priority, TickAlarm::KeepPolling keep_polling)
    : hello_(std::in_place),
      later_(supervisor.services().loop),
      relay_(supervisor, std::move(identity), *this, std::move(keep_polling)) {
  hello_->mutable_hello()->set_program("ModelInfer");
  hello_->mutable_hello()->set_high_priority(high_priority);
}

void InferenceClient::submit(v1::Call call, TimePoint deadline, supervisor::OnResult<v1::Answer> done) {
  GANTRY_CHECK(!ended_);
  calls_.push_back({std::move(call), deadline, std::move(done)});
  feed();
}

// The relay must not be given a request from within one of its own methods.
void InferenceClient::read() {
  wanted_ = true;
  if (!feeding_ && fed_ < calls_.size()) later_.after({}, [this] { feed(); });
}

void InferenceClient::feed() {
  feeding_ = true;
  while (wanted_ && fed_ < calls_.size()) {
    wanted_ = false;
    v1::AttachRequest request;
    if (hello_) {
      request = *std::exchange(hello_, std::nullopt);
    } else {
      Queued& next = calls_[fed_++];
      next.call.set_start_within_us(microseconds_until(next.deadline));
      *request.mutable_call() = std::move(next.call);
    }
    relay_.on_request(std::move(request));
  }
  feeding_ = false;
}

void InferenceClient::write(v1::AttachResponse response) {
  if (response.has_welcome()) return;
  GANTRY_CHECK(fed_ > 0);
  v1::Answer& part = *response.mutable_finished()->mutable_answer();
  if (answer_.outputs().empty()) {
    answer_ = std::move(part);
  } else {
    answer_.mutable_outputs()->append(part.outputs());
    answer_.set_generation(part.generation());
  }
  if (response.finished().more()) return;

  const auto done = std::move(calls_.front().done);
  calls_.pop_front();
  --fed_;
  last_answer_ = Clock::now();
  v1::Answer answer = std::exchange(answer_, {});
  response.has_error() ? done(error_in(response)) : done(std::move(answer));
}

void InferenceClient::finish(const Status& status) {
  ended_ = true;
  fed_ = 0;
  for (const Queued& each : std::exchange(calls_, {})) each.done(status);
}

}  // namespace gantry::frontend
