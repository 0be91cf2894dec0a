// Both ends of a client's rings, in one process.
#pragma once

#include "common/ring_consumer.h"
#include "common/ring_producer.h"

namespace gantry::testing {

struct Rings {
  static Rings create() {
    const Descriptor requests = sealed_memory("requests", sizeof(wire::RequestArea)).value();
    const Descriptor replies = sealed_memory("replies", sizeof(wire::ReplyArea)).value();
    auto [near, far] = socket_pair().value();
    return {wire::RingProducer::open(requests.get(), replies.get(), std::move(near)).value(),
            wire::RingConsumer::open(requests.get(), replies.get(), std::move(far)).value(),
            Mapping::map(requests.get(), sizeof(wire::RequestArea)).value()};
  }

  wire::RingProducer producer;
  wire::RingConsumer consumer;
  Mapping request_area;
};

}  // namespace gantry::testing
