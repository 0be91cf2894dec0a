// Where compiled code comes from: the disk cache, or else a compiler, whose work then goes to disk. An
// identity's requests for one variant at one time share the work. Services owns it, and only the event loop's
// thread uses it.
#pragma once

#include <set>

#include "common/check.h"
#include "server/cache/disk_cache.h"
#include "server/metrics/registry.h"
#include "server/supervisor/base/trace.h"
#include "server/supervisor/code/compiler_pool.h"
#include "server/supervisor/code/definition.h"

namespace gantry::supervisor {

class ImageSource {
 public:
  struct Request {
    std::string identity;
    // A compile takes this client's turn in the compiler pool.
    std::uint64_t client = 0;
    SharedDefinition definition;
    std::vector<std::uint64_t> values;
    // The copy on disk is no good, so the variant is compiled again.
    bool overwrite = false;
    // The request waits until the code is on disk, and fails if it cannot be stored.
    bool must_store = false;
    // A compile whose turn comes when this is false for all of its requests ends with CANCELLED instead.
    std::function<bool()> is_wanted = [] { return true; };
  };
  struct Found {
    cache::SharedEntry entry;
    Resolution origin;  // kDisk or kCompiled.
  };
  using Done = std::function<void(const Result<Found>&)>;

  ImageSource(loop::EventLoop& loop, const Settings& settings, CompilerPool& compilers,
              metrics::SupervisorStats& stats, Trace* const& trace);

  bool has_disk() const { return disk_.has_value(); }
  // Finds or compiles one variant. `done` is never called from inside this method.
  void get(const Request& request, Done done);

 private:
  struct Waiter {
    bool must_store;
    std::function<bool()> is_wanted;
    Done done;
  };
  using Work = std::map<std::pair<std::string, cache::Key>, std::vector<Waiter>>;

  void compile(Work::iterator work, const Request& request);
  void trace(const Request& request, TimePoint start, bool from_disk, bool failed) const;
  void remember_choice(const Definition& definition, const protocol::Image& image);
  void log_warnings(const Request& request, const protocol::Image& image);
  void finish(Work::iterator work, const Result<Found>& found);

  CompilerPool& compilers_;
  metrics::SupervisorStats& stats_;
  Trace* const& trace_;  // Null unless a trace is on.
  OwningThread thread_;
  Work work_;
  // By digest, why the first variant of a kernel that names no compiler went to nvcc, or nothing if NVRTC
  // took it.
  std::map<std::string, std::string> nvcc_reasons_;
  std::set<std::string> warned_;  // The lines that log_warnings() has written lately.
  std::optional<cache::DiskCache> disk_;
};

}  // namespace gantry::supervisor
