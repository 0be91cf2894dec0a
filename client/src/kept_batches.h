// Spares a gRPC stream the bytes of batches that it has carried before.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/ring_layout.h"
#include "common/text.h"
#include "gantry/v1/batch.pb.h"

namespace gantry::detail {

// A copy of the daemon's places for batches; see Submit.kept. A client's state owns one for each connection,
// and only the client's thread uses it.
class KeptBatches {
 public:
  // An older daemon has no places.
  explicit KeptBatches(std::uint32_t places = 0) : places_(std::min(places, wire::kKeptBatches)) {}

  // Gives the message its items, or the place that has them. The message must then be sent.
  void pack(std::span<const std::byte> bytes, v1::Submit& submit) {
    const std::string_view items = text_of(bytes);
    if (places_.empty() || items.empty() || items.size() > wire::kMaxKeptBytes)
      return submit.set_packed(items.data(), items.size());
    auto place = std::ranges::find(places_, items, &Place::items);
    if (place == places_.end()) {
      place = std::ranges::min_element(places_, {}, &Place::last_use);
      submit.set_packed(place->items = items);
    }
    place->last_use = ++uses_;
    submit.set_kept(place - places_.begin() + 1);
  }

 private:
  struct Place {
    std::string items;
    std::uint64_t last_use = 0;
  };

  std::vector<Place> places_;
  std::uint64_t uses_ = 0;
};

}  // namespace gantry::detail
