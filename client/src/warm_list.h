// Collects what will be done with some kernels, and has the daemon compile for it. A mistake is kept, and
// reported with the progress; the rest goes on.
#pragma once

#include <list>

#include "common/signature.h"
#include "gantry/v1/warm.pb.h"
#include "gantry/warm.h"

namespace gantry::detail {

class WarmList {
 public:
  struct Kernel {
    std::string name;
    Signature signature;
    v1::WarmKernel message;
  };

  // Null if it is refused. It lives as long as the list.
  Kernel* add_kernel(const KernelSpec& spec);
  void add_launch(Kernel& kernel, const WarmLaunch& launch);
  void refuse(const std::string& kernel, const Status& reason);

  // Fails only if a call does: what failed in it goes to `options.progress`, which must be set.
  Status send(const ConnectOptions& daemon, const WarmOptions& options) const;

 private:
  std::list<Kernel> kernels_;
  std::vector<WarmProgress> refusals_;
};

}  // namespace gantry::detail
