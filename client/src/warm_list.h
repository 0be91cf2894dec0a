// Collects what will be done with some kernels, and has the daemon compile for it. A mistake is kept, and
// reported with the progress; the rest goes on. warm() or `gantry warm` owns the list, and uses it from one
// thread.
#pragma once

#include <list>

#include "client/src/kernel_message.h"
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
    HeaderSearch search;
  };

  // Gives null if the kernel is refused. The result lives as long as the list. Without a name, the kernel
  // goes by its entry.
  Kernel* add_kernel(std::string name, Result<DescribedKernel> described);
  void add_reload(Kernel& kernel, const std::string& code);
  void add_launch(Kernel& kernel, const WarmLaunch& launch);
  // Keeps a mistake that the caller has found, for send() to report.
  void refuse(const std::string& kernel, const Status& reason);

  // Has the daemon compile, and waits. It fails only if an RPC does. The failure of a kernel or a launch goes
  // to `options.progress`, which must be set.
  Status send(const ConnectOptions& daemon, const WarmOptions& options) const;

 private:
  std::list<Kernel> kernels_;
  std::vector<WarmProgress> refusals_;
};

}  // namespace gantry::detail
