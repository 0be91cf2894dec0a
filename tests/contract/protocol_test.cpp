// The two sockets as a program without the client library sees them.
#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel.h>

#include <csignal>

#include "common/batch_writer.h"
#include "common/text.h"
#include "gantry/v1/service.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "tests/support/models.h"
#include "tests/support/raw_client.h"
#include "tests/support/raw_grpc.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

GANTRY_SUITE(Protocol, each_device());

std::shared_ptr<grpc::Channel> channel_to(const ConnectOptions& options) {
  return grpc::CreateChannel("unix:" + options.runtime_dir + "/grpc.sock",
                             grpc::InsecureChannelCredentials());
}

class ProtoClient {
 public:
  explicit ProtoClient(const ConnectOptions& options)
      : stub_(v1::GantryService::NewStub(channel_to(options))), stream_(stub_->Attach(&context_)) {}

  void send(const std::string& text) {
    v1::AttachRequest request;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
    stream_->Write(request);
  }
  v1::AttachResponse receive() {
    v1::AttachResponse response;
    EXPECT_TRUE(stream_->Read(&response));
    return response;
  }
  v1::AttachResponse call(const std::string& text) { return send(text), receive(); }
  void close() { stream_->WritesDone(); }
  grpc::Status finish() { return stream_->Finish(); }

 private:
  std::unique_ptr<v1::GantryService::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::AttachRequest, v1::AttachResponse>> stream_;
};

TEST_P(Protocol, AMatmulTakesTheDefaultsOfItsMessage) {
  ProtoClient client(options());
  client.call("hello {}");
  const auto host = client.call("create_buffer { size: 48 host: true }").buffer().handle();
  const auto submit = [&](const char* type) {
    // In bfloat16: a is 2, b is 3 and the bias is 1.
    return client.call(fmt::format(R"(submit {{
        inputs {{ buffer: {0} data: "\x00\x40\x40\x40\x80\x3f" }}
        items {{ matmul {{ {1} m: 1 n: 1 k: 1 a {{ data {{ buffer: {0} size: 2 }} }}
                          b {{ data {{ buffer: {0} offset: 2 size: 2 }} }} bias {{ buffer: {0} offset: 4 size: 2 }}
                          out {{ data {{ buffer: {0} offset: 32 size: 2 }} }} }} }}
        outputs {{ buffer: {0} offset: 32 size: 2 }} }})",
                                   host, type));
  };
  EXPECT_THAT(submit("").error().message(), HasSubstr("TYPE_F32"));
  const v1::AttachResponse response = submit("type: TYPE_BF16");
  ASSERT_EQ(response.finished().outputs_size(), 1) << response.error().message();
  EXPECT_EQ(response.finished().outputs(0).data(), "\xe0\x40");
}

TEST_P(Protocol, StructsAndBuffersHoldAddressesAndAVariableHasItsValue) {
  ProtoClient client(options());
  client.call("hello {}");
  const auto kernel = client
                          .call(R"(define_kernel {
      code: "struct S { char* out; char** lists; }; __constant__ char step;"
            "__global__ void k(S s) { *s.out = *s.lists[1] + step + (s.lists[0] != nullptr); }"
      entry: "k" params: "bytes16 s" variables { key: "step" value: "\x02" } })")
                          .kernel()
                          .handle();
  const auto host = client.call("create_buffer { size: 3 host: true }").buffer().handle();
  const auto table = client.call("create_buffer { size: 16 }").buffer().handle();
  const auto submit = [&](int position, std::uint64_t target) {
    return client.call(fmt::format(R"(submit {{
        inputs {{ buffer: {1} data: "abc" }}
        items {{ fill_addresses {{ destination {{ buffer: {2} }} targets {{}} targets {{ buffer: {4} offset: 2 }} }} }}
        items {{ launch {{ kernel: {0} args {{ data: "any old 16 bytes"
                                             relocations {{ target {{ buffer: {1} offset: 1 }} }}
                                             relocations {{ position: {3} target {{ buffer: {2} }} }} }} }} }}
        outputs {{ buffer: {1} size: 3 }} }})",
                                   kernel, host, table, position, target));
  };
  const v1::AttachResponse ran = submit(8, host);
  ASSERT_OK(error_in(ran));
  EXPECT_EQ(ran.finished().outputs(0).data(), "aec");
  EXPECT_THAT(error_in(submit(9, host)),
              FailsWith(Code::kInvalidArgument, "does not lie inside the 16 bytes"));
  const auto freed = client.call("create_buffer { size: 4 }").buffer().handle();
  client.call(fmt::format("free_buffer {{ handle: {} }}", freed));
  EXPECT_THAT(error_in(submit(8, freed)), FailsWith(Code::kNotFound, "item 0 (fill): address 1"));
}

TEST_P(Protocol, TheProtoAloneRunsAWholeJob) {
  ProtoClient client(options());
  EXPECT_EQ(client.call("hello {}").welcome().device().kind(), GetParam().device);
  const auto kernel = client
                          .call(R"(define_kernel {
      code: "__global__ void k(char* x, int n, float a) { x[threadIdx.x] += GANTRY_DIV(n) + a; }"
      entry: "k" params: ["ptr x", "i32 n", "f32 a"] })")
                          .kernel()
                          .handle();
  const auto host = client.call("create_buffer { size: 4 host: true }").buffer().handle();
  const auto device = client.call("create_buffer { size: 4 }").buffer().handle();

  client.send(fmt::format(R"(id: 7 submit {{
      inputs {{ buffer: {1} data: "abc" }}
      items {{ fill {{ destination {{ buffer: {2} size: 4 }} pattern: "!" }} }}
      items {{ copy {{ source {{ buffer: {1} size: 3 }} destination {{ buffer: {2} }} }} }}
      items {{ launch {{ kernel: {0} block: 2 args {{ pointer {{ buffer: {2} offset: 1 }} }}
                        args {{ integer: -8 hint: 2 }} args {{ real: 1 }} }} }}
      items {{ copy {{ source {{ buffer: {2} size: 4 }} destination {{ buffer: {1} }} }} }}
      outputs {{ buffer: {1} size: 4 }} report: true }})",
                          kernel, host, device));
  client.send(
      fmt::format("id: 8 submit {{ items {{ launch {{ kernel: {} grid: [1, 1, 1, 1] }} }} }}", kernel));
  client.send(fmt::format("id: 9 submit {{ outputs {{ buffer: {} size: 5 }} }}", host));
  client.close();

  const v1::AttachResponse ran = client.receive();
  EXPECT_EQ(ran.id(), 7);
  ASSERT_OK(error_in(ran));
  EXPECT_EQ(ran.finished().outputs(0).data(), "aef!");
  EXPECT_THAT(ran.finished().launches(0).hints(), ElementsAre(1, 2, 0));
  EXPECT_THAT(error_in(client.receive()), FailsWith(Code::kInvalidArgument, "item 0: grid has 4 dimensions"));
  EXPECT_THAT(error_in(client.receive()), FailsWith(Code::kOutOfRange, "output"));
  EXPECT_TRUE(client.finish().ok());
  EXPECT_TRUE(eventually([&] { return status().clients() == 0 && status().buffer_bytes() == 0; }));
}

TEST_P(Protocol, APlaceForBatchesMustExistAndBeFilled) {
  ProtoClient client(options());
  const std::uint32_t places = client.call("hello {}").welcome().kept_batches();
  const auto submit = [&](std::uint32_t place, std::size_t bytes) {
    return error_in(
        client.call(fmt::format("submit {{ kept: {} packed: '{}' }}", place, std::string(bytes, 'x'))));
  };
  EXPECT_THAT(submit(places + 1, 8), FailsWith(Code::kInvalidArgument, "the last place is"));
  EXPECT_THAT(submit(places, (64 << 10) + 1), FailsWith(Code::kInvalidArgument, "cannot be kept"));
  EXPECT_THAT(submit(places, 0), FailsWith(Code::kInvalidArgument, "no batch is kept"));
}

TEST_P(Protocol, AMalformedCallGetsAnErrorInItsPlace) {
  Client publisher = connect();
  must(publish_dot(publisher));
  ProtoClient client(options());
  client.call("hello {}");
  const auto model = client.call(R"(open_model: "dot")").model().number();
  // The inputs are 1 and 2, as f32.
  const auto call = [](std::uint64_t number, std::uint32_t rows, std::uint64_t output_bytes) {
    return fmt::format(R"(call {{ model: {} rows: {} inputs: "\0\0\x80\x3f\0\0\0\x40" output_bytes: {} }})",
                       number, rows, output_bytes);
  };
  const std::pair<std::string, Code> cases[] = {{call(model, 1, 4), Code::kOk},
                                                {call(model, 1, UINT64_MAX), Code::kResourceExhausted},
                                                {call(model, 1, 8), Code::kInvalidArgument},
                                                {call(model, UINT32_MAX, 4), Code::kInvalidArgument},
                                                {call(model, 0, 4), Code::kInvalidArgument},
                                                {call(model + 1, 1, 4), Code::kNotFound},
                                                {call(model, 1, 4), Code::kOk}};
  for (const auto& [request, code] : cases) client.send(request);
  std::uint64_t number = 0;
  for (const auto& [request, code] : cases) {
    const v1::AttachResponse response = client.receive();
    EXPECT_EQ(response.finished().number(), ++number);
    EXPECT_EQ(error_in(response).code(), code) << request;
    EXPECT_EQ(response.finished().answer().outputs(), std::string("\0\0\xa8\x41", code == Code::kOk ? 4 : 0));
  }
  EXPECT_OK(error_in(client.call("submit {}")));
}

TEST_P(Protocol, AStreamMustStartWithAHelloOfAKnownVersion) {
  ProtoClient rude(options());
  rude.send("submit {}");
  EXPECT_THAT(rude.finish().error_message(), HasSubstr("hello"));
  EXPECT_THAT(RawClient(options().runtime_dir).hello(99),
              FailsWith(Code::kFailedPrecondition, "ring version is 99"));
}

TEST_P(Protocol, HealthAndReflectionAreStandard) {
  EXPECT_EQ(health_of(options()), kServing);
  const std::string list_services("\x3a\x00", 2);
  EXPECT_THAT(
      call_raw(options(), "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", list_services),
      HasSubstr("gantry.v1.GantryService"));
}

// gRPC's default would end the connection at the third ping that follows its predecessor within five minutes.
TEST(Keepalive, AClientOnTheUnixSocketMayPingAsOftenAsItLikes) {
  auto daemon = must(detail::LocalDaemon::start("host", {"--no-standby"}));
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 50);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const auto stub = v1::GantryService::NewStub(grpc::CreateCustomChannel(
      "unix:" + daemon.options().runtime_dir + "/grpc.sock", grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
  const auto stream = stub->Attach(&context);
  v1::AttachRequest hello;
  hello.mutable_hello();
  ASSERT_TRUE(stream->Write(hello));
  for (v1::AttachResponse response; stream->Read(&response);) {
  }
  const grpc::Status end = stream->Finish();
  EXPECT_EQ(end.error_code(), grpc::DEADLINE_EXCEEDED) << end.error_message();
}

TEST(Health, KnowsItsServicesAndAWatchSeesTheDaemonStop) {
  using grpc::health::v1::HealthCheckResponse;
  auto daemon = must(detail::LocalDaemon::start("host", {"--no-standby"}));
  const auto stub = grpc::health::v1::Health::NewStub(grpc::CreateChannel(
      "unix:" + daemon.options().runtime_dir + "/grpc.sock", grpc::InsecureChannelCredentials()));
  grpc::health::v1::HealthCheckRequest request;
  HealthCheckResponse response;
  const auto check = [&](const char* service) {
    grpc::ClientContext context;
    request.set_service(service);
    return stub->Check(&context, request, &response).error_code();
  };
  EXPECT_EQ(check("other"), grpc::NOT_FOUND);
  EXPECT_EQ(check("gantry.v1.GantryService"), grpc::OK);
  EXPECT_EQ(response.status(), HealthCheckResponse::SERVING);

  grpc::ClientContext context;
  const auto watch = stub->Watch(&context, request);
  ASSERT_TRUE(watch->Read(&response));
  EXPECT_EQ(response.status(), HealthCheckResponse::SERVING);
  Client client = must(connect(daemon.options()));
  const Gate gate(client);
  client.submit(gate.batch());
  daemon.process().kill(SIGTERM);
  ASSERT_TRUE(watch->Read(&response));
  EXPECT_EQ(response.status(), HealthCheckResponse::NOT_SERVING);
  gate.open();
  EXPECT_EQ(daemon.process().wait(), 0);
  EXPECT_FALSE(watch->Read(&response));
}

Status outcome_of_last(wire::RingProducer& ring, std::uint64_t number) {
  EXPECT_TRUE(eventually([&] { return ring.done() == number; }));
  const auto reply = ring.next_reply();
  return reply ? Status(reply->code, reply->payload) : Status();
}

// The numbers are the first library's layout. They must never change, whatever happens to the structs.
TEST_P(Protocol, ALibraryOfRingVersion1StillRunsBatches) {
  RawClient client(options().runtime_dir);
  ASSERT_OK(client.hello(1));
  const Mapping requests = must(Mapping::map(client.descriptors[0].get(), 4'210'880));
  const Mapping replies = must(Mapping::map(client.descriptors[1].get(), 4'718'848, Mapping::Access::kRead));
  const Doorbell doorbell(must(duplicate(client.descriptors[2].get())));
  const auto call = [&](const std::string& bytes) {
    v1::AttachRequest request;
    EXPECT_TRUE(request.ParseFromString(bytes));
    return must(client.call(request));
  };
  const std::uint64_t kernel =
      call("\x1a\x3e\x0a\x2b__global__ void k(int* x, int n) {*x += n;}\x12\x01k\x1a\x05ptr x\x1a\x05i32 n")
          .kernel()
          .handle();
  const std::uint64_t buffer = call("\x3a\x04\x08\x08\x10\x01").buffer().handle();
  const Mapping memory = must(Mapping::map(client.descriptors.at(0).get(), 8));

  constexpr std::uint64_t kOnes = 0x1'0000'0001;
  const std::array<std::uint64_t, 22> batch{0x403,   buffer,       0,     4,      30,  // Fill.
                                            0x20001, kernel,       kOnes, kOnes,  kOnes, kOnes, 1,
                                            0,       buffer << 16, 12,    1,                  // Launch.
                                            2,       buffer,       0,     buffer, 4,     4};  // Copy.
  auto* words = requests.as<std::uint64_t>();
  std::ranges::copy(batch, words + 2072);
  words[32 + 2] = sizeof batch << 32;
  std::atomic_ref(words[32]).store(1);
  std::atomic_ref(words[0]).store(1);
  doorbell.ring();
  const auto* state = replies.as<const std::atomic<std::uint64_t>>();
  ASSERT_TRUE(eventually([&] { return state[0] == 1; }));
  EXPECT_EQ(state[16], 0) << "it has no reply, and so succeeded";
  EXPECT_THAT(std::span(memory.as<int>(), 2), ElementsAre(42, 42));
}

TEST_P(Protocol, AMalformedRingEntryFailsAloneAndChangesNothing) {
  RawClient client(options().runtime_dir);
  ASSERT_OK(client.hello());
  EXPECT_FALSE(Mapping::map(client.descriptors[1].get(), sizeof(wire::ReplyArea)).ok())
      << "replies are read-only";
  EXPECT_NE(ftruncate(client.descriptors[0].get(), 0), 0) << "the size is sealed";
  v1::AttachRequest request;
  request.mutable_create_buffer()->set_size(8);
  request.mutable_create_buffer()->set_host(true);
  const std::uint64_t buffer = must(client.call(request)).buffer().handle();
  const Mapping memory = must(Mapping::map(client.descriptors.at(0).get(), 8));

  wire::RingProducer& ring = *client.ring;
  wire::BatchWriter writer;
  ASSERT_OK(writer.add_fill({buffer, 0}, 8, bytes_of("x")));
  const std::string fill(text_of(writer.bytes()));
  const auto submit = [&](const std::string& items, std::uint32_t flags = 0) {
    EXPECT_TRUE(ring.try_submit(bytes_of(items), flags, 0, ring.done()));
    return outcome_of_last(ring, ring.submitted());
  };
  writer.launch(writer.add_launch(0, 0)).arg_count = 500;
  for (const std::string& items :
       {fill + "\x09", fill + fill.substr(0, 17), std::string(text_of(writer.bytes()))}) {
    EXPECT_THAT(submit(items), FailsWith(Code::kInvalidArgument, "item 1: malformed"));
  }
  EXPECT_THAT(submit(fill, 1U << 20), FailsWith(Code::kInvalidArgument, "malformed ring entry: flags"));
  EXPECT_EQ(*memory.as<std::uint64_t>(), 0);
  EXPECT_OK(submit(fill));
  EXPECT_EQ(text_of(memory.bytes()), "xxxxxxxx");

  const std::uint64_t number = ring.submitted() + 1;
  wire::Slot& slot = client.requests().slots[number % wire::kSlots];
  slot.offset = UINT32_MAX;
  slot.size = 64;
  slot.number = number;
  send(ring.descriptor(), "", 1, 0);
  EXPECT_THAT(outcome_of_last(ring, number), FailsWith(Code::kInvalidArgument, "do not fit the ring"));
  EXPECT_EQ(status().worker_restarts(), 0);
}

}  // namespace
}  // namespace gantry::testing
