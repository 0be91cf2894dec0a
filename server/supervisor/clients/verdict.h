// What is known of the cause of a worker's death, and what each of its clients is told.
#pragma once

#include <map>

#include "server/protocol/worker.pb.h"

namespace gantry::supervisor {

// A Domain gathers one from its worker's news, and takes it when that worker dies. All of a domain's clients
// have one identity, and even so a client is told only of its own kernels, or of those of a model.
class Verdict {
 public:
  // These two take the worker's news.
  void note_running(const protocol::Suspect& running) { running_[running.client()] = running; }
  void note_diagnosis(const protocol::Diagnosis& diagnosis) { diagnosis_ = diagnosis; }
  void forget(std::uint64_t client) { running_.erase(client); }

  // Whether the fault is known not to be that of this client's batch, or of any model's pass.
  bool clears(std::uint64_t client) const;
  bool clears_models() const;
  // Gives null unless only this client's batch can have caused the fault.
  const protocol::Suspect* sole_suspect(std::uint64_t client) const;

  // These give why the worker died, for a client whose oldest batch in flight has that number, for a client
  // whose call of a model was running, for the publisher of a sample that was, and for the log. `reason` is
  // the worker's own, or its exit's.
  std::string for_batch(std::uint64_t client, std::uint64_t batch, const std::string& reason) const;
  std::string for_call(const std::string& reason) const;
  std::string for_sample(const std::string& reason) const;
  std::string for_log(const std::string& reason) const;
  // Gives ", in item 1 (launch spin)" if it is known which item of that batch was running, and else nothing.
  std::string place_in(std::uint64_t client, std::uint64_t batch) const;

 private:
  const protocol::Suspect* find(std::uint64_t client) const;

  std::map<std::uint64_t, protocol::Suspect> running_;  // By client.
  protocol::Diagnosis diagnosis_;
};

}  // namespace gantry::supervisor
