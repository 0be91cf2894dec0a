// What each identity has published, and who has it open. Only the supervisor's thread uses it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "gantry/v1/admin.pb.h"
#include "server/metrics/registry.h"
#include "server/supervisor/arena.h"
#include "server/supervisor/settings.h"

namespace gantry::supervisor {

// The memory of one generation. It lasts while a publication, or a client whose worker has it mapped, holds
// it.
struct Edition {
  protocol::Segment extent;
  Descriptor descriptor;
  std::uint64_t size = 0;
  std::uint64_t generation = 0;
};
using SharedEdition = std::shared_ptr<const Edition>;

struct Publication {
  using Done = std::function<void(const Status&)>;

  // Without a handle.
  v1::Publication describe() const;

  std::string name;
  google::protobuf::RepeatedPtrField<v1::PublishedTensor> tensors{};
  SharedEdition edition{};
  // For each handle that has it open: switches that to `edition`, and then calls its argument.
  std::map<const void*, std::function<void(Done)>> followers{};
};

class Publications {
 public:
  Publications(const Limits& limits, AddressSpace& addresses, metrics::SupervisorStats& stats)
      : limits_(limits), addresses_(addresses), stats_(stats) {}

  // Whether a buffer of that size could be published so, now.
  Status check(const std::string& identity, const v1::Publish& request, std::uint64_t size) const;
  // Takes the edition's addresses too, even if it refuses. `done` is called once every follower has switched.
  void publish(const std::string& identity, const v1::Publish& request, Edition edition,
               const std::function<void(Result<v1::Publication>)>& done);
  Status unpublish(const std::string& identity, const std::string& name);
  Result<std::shared_ptr<Publication>> open(const std::string& identity,
                                            const v1::OpenPublished& request) const;
  void list(const std::string& identity, v1::GetStatusResponse& status) const;

 private:
  using ByName = std::map<std::string, std::shared_ptr<Publication>>;

  const ByName& of(const std::string& identity) const;

  const Limits& limits_;
  AddressSpace& addresses_;
  metrics::SupervisorStats& stats_;
  std::map<std::string, ByName> by_identity_;
};

}  // namespace gantry::supervisor
