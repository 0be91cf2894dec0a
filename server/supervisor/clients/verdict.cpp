#include "server/supervisor/clients/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/protocol/model_layout.h"

namespace gantry::supervisor {
namespace {

bool is_pass(const protocol::Suspect& suspect) { return suspect.client() >= protocol::kFirstLoadNumber; }

// An assert's text says more than the driver's words for it.
const std::string& detail_of(const protocol::Suspect& suspect, const std::string& reason) {
  return suspect.assertion().empty() ? reason : suspect.assertion();
}

}  // namespace

const protocol::Suspect* Verdict::find(std::uint64_t client) const {
  const auto found = std::ranges::find(diagnosis_.suspects(), client, &protocol::Suspect::client);
  return found == diagnosis_.suspects().end() ? nullptr : &*found;
}

bool Verdict::clears(std::uint64_t client) const {
  return !diagnosis_.suspects().empty() && find(client) == nullptr;
}

bool Verdict::clears_models() const {
  return !diagnosis_.suspects().empty() && std::ranges::none_of(diagnosis_.suspects(), is_pass);
}

const protocol::Suspect* Verdict::sole_suspect(std::uint64_t client) const {
  return diagnosis_.suspects_size() == 1 ? find(client) : nullptr;
}

std::string Verdict::place_in(std::uint64_t client, std::uint64_t batch) const {
  const auto found = running_.find(client);
  return found != running_.end() && found->second.batch() == batch ? ", in " + found->second.what() : "";
}

std::string Verdict::for_batch(std::uint64_t client, std::uint64_t batch, const std::string& reason) const {
  if (clears(client)) return "the worker died of a fault in another client's kernel, not in this batch";
  const protocol::Suspect* suspect = find(client);
  if (suspect == nullptr) return fmt::format("the worker died{}: {}", place_in(client, batch), reason);
  if (sole_suspect(client) != nullptr)
    return fmt::format("{} faulted, and the worker died: {}", suspect->what(), detail_of(*suspect, reason));
  return fmt::format("the worker died: {}; the fault was in {} or in other work that ran beside it",
                     detail_of(*suspect, reason), suspect->what());
}

std::string Verdict::for_call(const std::string& reason) const {
  if (clears_models()) return "the worker died of a fault in another client's kernel, not in this call";
  return "the worker died: " + for_sample(reason);
}

std::string Verdict::for_sample(const std::string& reason) const {
  if (diagnosis_.suspects_size() != 1 || clears_models()) return reason;
  const protocol::Suspect& pass = diagnosis_.suspects(0);
  return fmt::format("in the model, {} faulted: {}", pass.what(), detail_of(pass, reason));
}

std::string Verdict::for_log(const std::string& reason) const {
  constexpr int kMostLogged = 4;
  if (diagnosis_.suspects().empty()) return reason;
  std::vector<std::string> places;
  for (const protocol::Suspect& suspect : diagnosis_.suspects()) {
    if (places.size() == kMostLogged) break;
    places.push_back(fmt::format(
        "{}, {}",
        is_pass(suspect) ? "a model's pass"
                         : fmt::format("batch {} of client {}", suspect.batch(), suspect.client()),
        suspect.what()));
  }
  if (const int more = diagnosis_.suspects_size() - kMostLogged; more > 0)
    places.push_back(fmt::format("{} more batches", more));
  const std::string& assertion = diagnosis_.suspects(0).assertion();
  return fmt::format("{}; the fault was in {}{}{}", reason, fmt::join(places, ", or in "),
                     assertion.empty() ? "" : ": ", assertion);
}

}  // namespace gantry::supervisor
