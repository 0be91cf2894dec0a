// A machine with a card that is not there, for one test.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "tests/cards/cards.h"
#include "tests/support/kernels.h"

namespace gantry::stand_in {

inline void PrintTo(const Card& card, std::ostream* out) { *out << card.id; }

// While it lives, this process and those that it starts load the stand-in in place of NVIDIA's driver, even
// where there is a real one. It sets environment variables, so only one may live at a time, on the test's own
// thread.
class Machine {
 public:
  struct Options {
    Card card = kL4;
    // For these two, see kModeVariable and kCudaVariable.
    std::string mode = "default";
    int cuda = 0;
  };

  explicit Machine(const Options& options);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  // Starts the machine's daemon, which the next two are about.
  detail::LocalDaemon& start(const std::vector<std::string>& flags = {"--no-standby"},
                             const std::string& device = "cuda");
  Client connect() const { return must(gantry::connect(daemon_->options())); }
  v1::GetStatusResponse status() const { return must(detail::get_status(daemon_->options())); }

  // Runs the `gantry` command, against the daemon if one has been started, and gives what it printed.
  std::string gantry(const std::vector<std::string>& arguments, int exit_status = 0) const;
  nlohmann::json doctor(const std::string& device = "auto", int exit_status = 0) const;

  // Makes other programs hold this much of the card's memory.
  void take_memory(std::uint64_t bytes) const;
  // How often any process has tried to create a context.
  std::size_t context_attempts() const;
  // How often any process has loaded a module, and how often any has unloaded one.
  std::size_t module_loads() const { return module_changes('+'); }
  std::size_t module_unloads() const { return module_changes('-'); }
  // The lines of kLimitsFile.
  std::string limits_set() const;

 private:
  std::size_t module_changes(char change) const;

  TemporaryFolder folder_ = must(TemporaryFolder::create());
  std::string library_path_before_;
  std::optional<detail::LocalDaemon> daemon_;
};

}  // namespace gantry::stand_in
