// A model file's kernels and buffers as those of one client, so that the client can run each size's items as
// a batch of its own, without publishing anything.
#pragma once

#include <cstdint>
#include <vector>

#include "client/src/model_kernels.h"
#include "gantry/client.h"

namespace gantry::job {

// `gantry profile` owns it, and the client's thread uses it. The client and the file must outlive it.
class LoadedModel {
 public:
  LoadedModel(Client& client, const model::File& file);

  // Defines the kernels, makes the buffers and writes the weights.
  Status load();
  // Puts the model's sample into each input row of one of its sizes, and gives that size's items. The batch
  // has no copies of rows from and to the host, which the daemon would add to a pass.
  Result<Batch> pass(const v1::ModelSize& size);

 private:
  Status write_weights();

  Client& client_;
  const model::File& file_;
  detail::ModelKernels kernels_;
  // These two are in the file's order.
  std::vector<std::uint64_t> kernel_handles_;
  std::vector<Buffer<std::byte>> buffers_;
};

}  // namespace gantry::job
