// What Gantry's own tools need of the library beyond its public API.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "client/src/kernel_message.h"
#include "gantry/client.h"
#include "gantry/v1/activity.pb.h"
#include "gantry/v1/admin.pb.h"
#include "gantry/v1/warm.pb.h"

namespace gantry::detail {

// Does as Client::kernel() does, for a kernel whose files have been read.
Result<Kernel> define_kernel(Client& client, DescribedKernel described);

// Gives the cache's epoch after this client's latest evict() or reload().
std::uint64_t last_epoch(const Client& client);

// Whether another client of this client's device, of any identity, has had work under way at any time since
// the last call of this function. The first call gives true. It cannot see programs that bypass the daemon.
Result<bool> was_disturbed(Client& client);

// Gives DATA_LOSS if the buffer was lost with the daemon. For a buffer that was not lost, it sends no
// request.
Status check_usable(const Client& client, BufferView buffer);

// Waits for every batch so far, and gives false if some still run after `timeout`. Their tickets keep their
// outcomes. It is for a caller that cannot block for long, ahead of a call that would wait for those batches.
bool wait_until_idle(Client& client, std::chrono::nanoseconds timeout);

// Whether a blocking call of a model that ends so is tried once more, which connects and opens the name
// again.
inline bool is_worth_calling_again(const Status& status) {
  return status.code() == Code::kUnavailable || status.code() == Code::kNotFound;
}

// Does as Model::call() does, and gives the ticket that has the outcome and the generation.
Ticket call_model(Model& model, std::span<const ModelInput> inputs, std::span<const ModelOutput> outputs,
                  const CallOptions& options = {});

// Does as Client::publish() does. `stored_types` has, by tensor, what Published::stored_type() is to give.
Result<std::uint64_t> publish_stored(Client& client, std::string_view name,
                                     std::span<const TensorData> tensors,
                                     const std::map<std::string, std::string>& stored_types,
                                     const PublishOptions& options);
// Does as Client::publish() does, and gives the daemon's answer, which has a `model` or a `publication`.
Result<v1::AttachResponse> publish_file(Client& client, std::string_view name, const std::string& path,
                                        const PublishOptions& options);

// The rest are the daemon's RPCs other than Attach. Each blocks, needs no client, and gives UNAVAILABLE,
// naming the place, when no daemon answers.
Result<v1::GetStatusResponse> get_status(const ConnectOptions& options);
Result<v1::GetActivityResponse> get_activity(const ConnectOptions& options);
Status call_trace(const ConnectOptions& options, std::chrono::milliseconds duration,
                  const std::function<void(const v1::TraceResponse&)>& on_response);
Result<v1::ListModelsResponse> list_models(const ConnectOptions& options);
Result<v1::ListKernelsResponse> list_kernels(const ConnectOptions& options);
Result<v1::CacheChange> evict_by_name(const ConnectOptions& options, const std::string& name);
Result<v1::CacheChange> clear_cache(const ConnectOptions& options);
Result<v1::Explanation> explain_kernel(const ConnectOptions& options, const std::string& name);
Result<v1::DumpResponse> dump_variant(const ConnectOptions& options, const std::string& name,
                                      const std::string& variant);
// These two wait for compilers, for as long as it takes.
Result<v1::ReloadResponse> reload_by_name(const ConnectOptions& options, const std::string& name,
                                          const std::string& code, const std::string& file,
                                          const FoundHeaders& found = {});
Status call_warm(const ConnectOptions& options, const v1::WarmRequest& request,
                 const std::function<void(const v1::WarmResponse&)>& on_response);

}  // namespace gantry::detail
