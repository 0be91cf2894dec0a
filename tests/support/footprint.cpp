#include "tests/support/footprint.h"

namespace gantry::testing {
namespace {

// A sanitizer keeps freed memory, to catch its use.
#if defined(__SANITIZE_ADDRESS__) || defined(GANTRY_THREAD_SANITIZER)
constexpr std::uint64_t kSlackKib = 1 << 20;
#else
constexpr std::uint64_t kSlackKib = 6 << 10;
#endif

}  // namespace

bool Footprint::no_larger_than(const Footprint& before) const {
  return descriptors <= before.descriptors + 2 && shared_mappings <= before.shared_mappings &&
         resident_kib <= before.resident_kib + kSlackKib;
}

std::ostream& operator<<(std::ostream& out, const Footprint& footprint) {
  return out << footprint.descriptors << " descriptors, " << footprint.shared_mappings << " shared mappings, "
             << footprint.resident_kib << " KiB";
}

Footprint footprint_of_family(pid_t process) {
  Footprint total;
  for (const pid_t member : proc::family_of(process)) {
    total.descriptors += proc::descriptors(member);
    total.shared_mappings += proc::mappings(member, "/memfd:");
    total.resident_kib += proc::status_number(member, "RssAnon") + proc::status_number(member, "RssShmem");
  }
  return total;
}

}  // namespace gantry::testing
