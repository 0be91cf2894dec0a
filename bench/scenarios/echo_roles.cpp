// A bare echo of 3 KiB on a gRPC stream. Its sides either block in gRPC's synchronous calls, or spin on a
// completion queue. Both roles take the manner, the address and the milliseconds to measure for.
#include <grpcpp/create_channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "bench/peer.h"
#include "bench/scenarios/scenarios.h"
#include "common/grpc_library.h"
#include "gantry/v1/service.grpc.pb.h"

namespace gantry::bench {
namespace {

constexpr std::size_t kEchoBytes = 3 << 10;

void reflect(v1::AttachRequest& request, v1::AttachResponse& response) {
  response.mutable_data()->mutable_data()->swap(*request.mutable_submit()->mutable_packed());
}

// Until the operation with this tag has ended, or any has failed.
bool spin_for(grpc::CompletionQueue& queue, const void* wanted) {
  void* tag = nullptr;
  bool ok = true;
  while (ok && tag != wanted) queue.AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
  return ok;
}

class BlockingEcho final : public v1::GantryService::Service {
  grpc::Status Attach(grpc::ServerContext* /*context*/,
                      grpc::ServerReaderWriter<v1::AttachResponse, v1::AttachRequest>* stream) override {
    v1::AttachResponse response;
    for (v1::AttachRequest request; stream->Read(&request); stream->Write(response))
      reflect(request, response);
    return grpc::Status::OK;
  }
};

void serve_spinning(v1::GantryService::AsyncService& service, grpc::ServerCompletionQueue& queue) {
  grpc::ServerContext context;
  grpc::ServerAsyncReaderWriter<v1::AttachResponse, v1::AttachRequest> stream(&context);
  service.RequestAttach(&context, &stream, &queue, &queue, &context);
  v1::AttachRequest request;
  v1::AttachResponse response;
  for (bool open = spin_for(queue, &context); open; open = spin_for(queue, &response)) {
    stream.Read(&request, &request);
    if (!spin_for(queue, &request)) return;
    reflect(request, response);
    stream.Write(response, &response);
  }
}

// Prints the timing, and ends the process with its call still open.
Status time_round_trips(RoleArguments arguments,
                        const std::function<bool(const v1::AttachRequest&, v1::AttachResponse&)>& exchange) {
  v1::AttachRequest request;
  v1::AttachResponse response;
  char letter = 0;
  const Contender echo{
      .cases = {"echo/" + arguments[0]},
      .prepare =
          [&](std::size_t) {
            return request.mutable_submit()->set_packed(std::string(kEchoBytes, ++letter)), Status();
          },
      .issue = [](std::size_t) { return Status(); },
      .wait =
          [&] {
            return exchange(request, response) ? Status() : Status(Code::kUnavailable, "the stream ended");
          },
      .check =
          [&](std::size_t) {
            return response.data().data() == request.submit().packed()
                       ? Status()
                       : Status(Code::kDataLoss, "a wrong echo");
          }};
  const std::chrono::milliseconds length(std::stoi(arguments[2]));
  const auto timings = measure({&echo, 1}, {.rounds = 1, .warm_up = length / 5, .block = length});
  GANTRY_TRY(timings);
  print_timing(timings->front());
  std::_Exit(0);
}

}  // namespace

Status play_echo_server(RoleArguments arguments) {
  start_grpc_library();
  const bool spins = arguments[0] == "spinning";
  BlockingEcho blocking;
  v1::GantryService::AsyncService spinning;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(arguments[1], grpc::InsecureServerCredentials());
  builder.RegisterService(spins ? static_cast<grpc::Service*>(&spinning) : &blocking);
  const auto queue = spins ? builder.AddCompletionQueue() : nullptr;
  const auto server = builder.BuildAndStart();
  if (!server) return error(Code::kUnavailable, "cannot listen on {}", arguments[1]);
  print_line("ready");
  if (spins) serve_spinning(spinning, *queue);
  server->Wait();
  return {};
}

Status play_echo_client(RoleArguments arguments) {
  start_grpc_library();
  grpc::ChannelArguments settings;
  settings.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const auto stub = v1::GantryService::NewStub(
      grpc::CreateCustomChannel(arguments[1], grpc::InsecureChannelCredentials(), settings));
  grpc::ClientContext context;
  if (arguments[0] == "blocking") {
    const auto stream = stub->Attach(&context);
    return time_round_trips(arguments, [&](const auto& request, auto& response) {
      return stream->Write(request) && stream->Read(&response);
    });
  }
  grpc::CompletionQueue queue;
  const auto stream = stub->AsyncAttach(&context, &queue, &context);
  if (!spin_for(queue, &context)) return error(Code::kUnavailable, "no echo answers at {}", arguments[1]);
  return time_round_trips(arguments, [&](const auto& request, auto& response) {
    stream->Write(request, &context);
    if (!spin_for(queue, &context)) return false;
    stream->Read(&response, &response);
    return spin_for(queue, &response);
  });
}

}  // namespace gantry::bench
