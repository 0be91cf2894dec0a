#include "server/supervisor/clients/probation.h"

#include <algorithm>

#include "server/loop/log.h"

namespace gantry::supervisor {

void Probation::on_fault(Domain& domain, const std::vector<Client*>& in_flight) {
  if (in_flight.empty() || domain.kind() == Domain::Kind::kIsolated || domain.kind() == Domain::Kind::kOwn)
    return;
  const Group group{domain.identity(), &domain.gpu()};
  Inquiry& inquiry = inquiries_[group];
  inquiry.last_fault = Clock::now();
  std::vector<Client*> suspects = in_flight;
  std::erase_if(suspects, [&](const Client* client) { return !inquiry.suspects.contains(client->id()); });
  if (suspects.empty()) {
    // These suspects are added to the earlier ones, so that two culprits cannot cover for each other by
    // taking turns.
    for (const Client* client : in_flight) inquiry.suspects.insert(client->id());
    return;
  }

  inquiry.suspects.clear();
  if (in_flight.size() == 1) {
    log::warn("client {} of {} faults alone, and is isolated", in_flight.front()->id(), domain.identity());
    move(*in_flight.front(), Domain::Kind::kIsolated);
    return hold(group, {});
  }
  for (const Client* client : suspects) inquiry.suspects.insert(client->id());
  hold(group, std::span(suspects).first((suspects.size() + 1) / 2));
}

void Probation::tick(TimePoint now) {
  std::erase_if(inquiries_, [&](const auto& entry) {
    if (now - entry.second.last_fault < memory_) return false;
    hold(entry.first, {});
    return true;
  });
}

void Probation::hold(const Group& group, std::span<Client* const> suspects) {
  std::vector<Client*> cleared;
  for (const Domain& domain : domains_.all()) {
    for (const auto& [id, client] : domain.clients()) {
      if (domain.identity() == group.first && &domain.gpu() == group.second &&
          client->domain().kind() == Domain::Kind::kProbation &&
          std::ranges::find(suspects, client) == suspects.end()) {
        cleared.push_back(client);
      }
    }
  }
  for (Client* client : cleared) {
    client->step_for({});
    move(*client, Domain::Kind::kShared);
  }
  if (suspects.size() == 1) suspects.front()->step_for(memory_);
  for (Client* client : suspects) move(*client, Domain::Kind::kProbation);
}

void Probation::move(Client& client, Domain::Kind kind) {
  const auto domain = domains_.get(client.identity().name, client.gpu(), kind);
  if (domain.ok()) return client.move_to(**domain);
  log::warn("client {} cannot move to a {} domain: {}", client.id(), to_string(kind),
            domain.status().message());
  // Left among the others, the client would go on aborting their batches.
  if (kind == Domain::Kind::kIsolated && client.domain().clients().size() > 1)
    client.drop(within("this client keeps faulting, and cannot be isolated", domain.status()));
}

}  // namespace gantry::supervisor
