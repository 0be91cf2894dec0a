// What the daemon has found in checked and profiled batches, until their tickets take it.
#pragma once

#include <cstdint>
#include <map>

#include "gantry/launch.h"
#include "gantry/status.h"
#include "gantry/v1/batch.pb.h"

namespace gantry::detail {

// A ClientState owns it, and only the client's thread uses it.
class Findings {
 public:
  // Has show() write everything. It is for a program that is checked without knowing it, and so looks for
  // nothing in its reports.
  void always_show() { always_shows_ = true; }
  // Writes what kernels printed, and the warnings, to standard error, unless the program will get them in a
  // report that it has asked for.
  void show(const v1::Findings& found, bool reported) const;
  // These two write a checked client's failure to standard error, once, if the program may not see it. The
  // first is called when the failure comes, and the second if its ticket is or has been dropped unread.
  void show_arrived(const Status& outcome) const;
  void show_unread(const Status& outcome) const;

  bool empty() const { return kept_.empty(); }
  // A batch that is run again after a fault has findings of each run, and they add up.
  void keep(std::uint64_t ticket, const v1::Findings& found) { kept_[ticket].push_back(found); }
  void drop(std::uint64_t ticket) { kept_.erase(ticket); }
  // Moves a batch's findings, if it has any, into its report.
  void hand_over(std::uint64_t ticket, BatchReport& report);

 private:
  std::map<std::uint64_t, std::vector<v1::Findings>> kept_;
  bool always_shows_ = false;
};

// Leaves the item's share at 0.
ItemProfile to_item_profile(const v1::ItemProfile& item, std::string name);
// Sets each item's share from the times of all.
void set_shares(std::span<ItemProfile> profile);

}  // namespace gantry::detail
