#include "server/worker/supervisor_link.h"

#include <unistd.h>

#include "common/messages.h"

namespace gantry::worker {

protocol::ToWorker SupervisorLink::receive(Descriptors& descriptors) {
  protocol::ToWorker message;
  if (const Status status = channel_.receive(message, &descriptors); !status.ok()) {
    if (status.code() == Code::kUnavailable) _exit(0);
    die(status);
  }
  return message;
}

void SupervisorLink::send(protocol::FromWorker message, Descriptor descriptor) {
  SharedDescriptors descriptors;
  if (descriptor.valid()) descriptors.emplace_back(std::move(descriptor));
  sender_.post([this, message = std::move(message), descriptors = std::move(descriptors)] {
    if (!channel_.send(message, descriptors).ok()) _exit(1);
  });
}

void SupervisorLink::warn(const std::string& text) {
  protocol::FromWorker message;
  message.set_warning(text);
  send(std::move(message));
}

void SupervisorLink::answer(std::uint64_t call, const Status& status, protocol::FromWorker message,
                            Descriptor descriptor) {
  if (call == 0) return;
  message.set_call(call);
  set_error(message, status);
  send(std::move(message), std::move(descriptor));
}

void SupervisorLink::die(const Status& reason) {
  last_words_();
  protocol::FromWorker message;
  set_error(message, reason);
  send(std::move(message));
  sender_.post([] { _exit(1); });
  while (true) pause();
}

}  // namespace gantry::worker
