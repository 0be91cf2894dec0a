#include "server/supervisor/domains.h"

#include <algorithm>

namespace gantry::supervisor {
namespace {

// How long an identity's cache stays warm after its last client.
constexpr Duration kLinger = std::chrono::seconds(60);

}  // namespace

Status Domains::open_primary(const std::string& identity) {
  return get(identity, Domain::Kind::kShared).status();
}

Result<Domain*> Domains::get(const std::string& identity, Domain::Kind kind) {
  if (kind == Domain::Kind::kShared || kind == Domain::Kind::kProbation) {
    for (Domain& domain : domains_) {
      if (domain.identity() == identity && domain.kind() == kind) return &domain;
    }
  }
  for (const metrics::WorkerPage& page : services_.metrics.pages()) {
    if (std::ranges::any_of(domains_, [&](const Domain& domain) { return &domain.page() == &page; }))
      continue;
    return &domains_.emplace_back(services_, identity, kind, page, events_);
  }
  return over_limit("domains", services_.settings.limits.domains, "--max-domains");
}

void Domains::tick(TimePoint now) {
  for (Domain& domain : domains_) domain.tick(now);
  remove_unused(domains_.size() < services_.settings.limits.domains ? now - kLinger : now);
}

// Shared domains go only if they were last used before that time.
void Domains::remove_unused(TimePoint before) {
  domains_.remove_if([&](const Domain& domain) {
    return &domain != &domains_.front() && domain.unused() &&
           (domain.kind() != Domain::Kind::kShared || domain.last_used() < before);
  });
}

}  // namespace gantry::supervisor
