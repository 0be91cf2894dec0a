// Client::save_job(): a saved batch, moved elsewhere and run as a job, gives the bytes that the batch gives.
#include <google/protobuf/util/message_differencer.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "client/job/files.h"
#include "client/job/runner.h"
#include "client/src/access.h"
#include "client/src/client_state.h"
#include "common/module/bundle.h"
#include "tests/inspect/command.h"
#include "tests/support/published.h"

namespace gantry::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

class SavedJobs : public DaemonTest {
 protected:
  Client& client() { return client_ ? *client_ : client_.emplace(connect()); }
  fs::path path(const fs::path& name) const { return folder_.path() / name; }
  std::string put(const fs::path& name, std::string_view text) {
    fs::create_directories(path(name).parent_path());
    EXPECT_OK(write_file(path(name), text));
    return path(name);
  }
  std::vector<std::string> names_in(const fs::path& folder) const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(path(folder))) names.push_back(entry.path().filename());
    return names;
  }

  // Makes a buffer that holds 1, 2, 3 and so on, and that round_trip() compares.
  template <typename T>
  Buffer<T> counting(const std::string& name, std::size_t count) {
    auto buffer = must(client().buffer<T>(count));
    std::vector<T> values;
    while (values.size() < count) values.push_back(static_cast<T>(values.size() + 1));
    EXPECT_OK(client().write(buffer, values));
    compare(name, buffer);
    return buffer;
  }
  void compare(const std::string& name, const UntypedBuffer& buffer) {
    EXPECT_OK(client().label(buffer, name));
    compared_[name] = buffer;
  }

  // Saves the batch, and gives the path of the job file after moving it to another folder.
  std::string save_and_move(const Batch& batch) {
    fs::remove_all(path("moved"));
    fs::create_directory(path("saved"));
    EXPECT_OK(client().save_job(path("saved/job.json"), batch));
    fs::rename(path("saved"), path("moved"));
    return path("moved/job.json");
  }

  // Runs the batch, and then its job on another client. Each buffer that is compared must end up the same in
  // both, and at least one of them must have changed.
  job::Job round_trip(const Batch& batch) {
    const std::string file = save_and_move(batch);
    SCOPED_TRACE(must(read_file(file)));
    const auto before = compared_contents();
    const BatchReport report = run(client(), batch);
    const auto after = compared_contents();
    EXPECT_NE(after, before);

    job::Job saved = must(job::load_job(file));
    Client other = connect();
    job::Runner runner(saved, other);
    for (const job::Step& step : saved.steps) last_line_ = must(runner.run(step));
    for (const auto& [name, bytes] : after)
      EXPECT_EQ(bytes_in(other, must(runner.resources().buffer(name))->view), bytes) << name;
    return saved;
  }

  // Expects the job's kernel of that name to be, to the daemon, exactly the client's.
  void expect_same_definition(const job::Job& saved, const std::string& name, const Kernel& kernel) {
    v1::KernelDefinition original =
        *detail::Access::state(client())->inventory().kernel(detail::Access::state(kernel)->handle);
    const v1::KernelDefinition loaded = must(job::load_kernel(saved.kernels.at(name))).definition;
    original.set_name(name);
    if (original.file().empty()) original.set_file(loaded.file());
    EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(loaded, original))
        << loaded.DebugString() << original.DebugString();
  }

  std::string last_line_;

 private:
  static std::string bytes_in(Client& owner, BufferView view) {
    std::string bytes(view.size, '\0');
    EXPECT_OK(owner.read(view, bytes));
    return bytes;
  }
  std::map<std::string, std::string> compared_contents() {
    std::map<std::string, std::string> contents;
    for (const auto& [name, view] : compared_) contents[name] = bytes_in(client(), view);
    return contents;
  }

  TemporaryFolder folder_ = must(TemporaryFolder::create());
  std::optional<Client> client_;
  std::map<std::string, BufferView> compared_;
};
INSTANTIATE_TEST_SUITE_P(, SavedJobs, every_setting(), ::testing::PrintToStringParamName());

TEST_P(SavedJobs, EveryKindOfArgumentKeepsItsValue) {
  const Kernel kernel = must(client().kernel(
      {.code = R"(
    struct Pair { short a; char b[3]; };
    __global__ void k(double* out, long long i, unsigned long long u, float f, double inf, double zero, bool b,
                      int* none, Pair pair, const float* typed, gantry::Tensor<float, 2> t) {
      extern __shared__ int room[];
      if (threadIdx.x + threadIdx.y + blockIdx.z != 0) return;
      room[15] = TILE;
      const double all[] = {double(i % 1000), double(u % 1000), f, inf, zero, double(b), double(none == nullptr),
                            double(pair.b[2]), *typed, t.data[t.strides[0] + t.strides[1]], double(t.shape[1]),
                            double(room[15]), double(GANTRY_DIV(i)), double(gridDim.z), double(blockDim.y)};
      for (int n = 0; n < 15; ++n) out[n] = all[n];
    })",
       .entry = "k",
       .params = {"ptr<f64> out", "i64 i", "u64 u", "f32 f", "f64 inf", "f64 zero", "bool b", "ptr none",
                  "bytes6 pair", "ptr<f32> typed", "tensor<f32, 2> t", "const i32 TILE"}}));
  const auto out = counting<double>("out", 17);
  const auto arena = counting<std::uint8_t>("arena", 128);
  const BufferView floats{BufferView(arena).handle, 16, 112};
  const std::array<char, 6> pair{1, 2, 3, 4, 5, 6};
  Batch batch;
  batch
      .launch(kernel, out.view(2), INT64_MIN, UINT64_MAX, 0.1F, -INFINITY, -0.0, true, nullptr,
              Arg::bytes(std::as_bytes(std::span(pair))), floats,
              Tensor{floats, ScalarType::kF32, {2, 3}, {8, 2}}, 12)
      .grid(1, 1, 2)
      .block(2, 3)
      .shared_bytes(64)
      .hint("i", 4)
      .hint("t.strides[1]", 4)
      .unchecked_hints(true)
      .pdl(true);
  const job::Job saved = round_trip(batch);
  EXPECT_THAT(last_line_, HasSubstr(R"("t.strides[1]": 4)"));
  EXPECT_TRUE(job::launch_in(std::get<job::BatchStep>(saved.steps.at(0)).items.at(0))->attributes.pdl);
}

TEST_P(SavedJobs, LaunchAttributesThatOnlySomeDevicesTakeAreKept) {
  const Kernel nap = must(client().kernel(nap_spec()));
  Batch batch;
  batch.launch(nap, 0).grid(4).cluster(2).cooperative(true);
  EXPECT_EQ(nlohmann::json::parse(must(read_file(save_and_move(batch))))["steps"][0]["batch"][0],
            R"({"launch": "nap", "grid": [4], "cluster": [2], "cooperative": true, "args": {"ms": 0}})"_json);
}

TEST_P(SavedJobs, PointersInsideStructsFollowTheirBuffersAtAnyPosition) {
  const Kernel kernel = must(client().kernel({.code = R"(
    struct Odd { char bytes[11]; };
    struct Even { int scale; int* to; };
    __global__ void k(Odd odd, Even even) {
      const int* from;
      memcpy(&from, odd.bytes + 1, 8);
      *even.to = *from * even.scale + odd.bytes[0] + odd.bytes[10];
    })",
                                              .entry = "k",
                                              .params = {"bytes11 odd", "bytes16 even"}}));
  const auto from = counting<int>("from", 4);
  const auto to = counting<int>("to", 4);
  const std::array<char, 11> odd_bytes{3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4};
  const std::array<int, 4> even_bytes{100};
  Struct odd(std::as_bytes(std::span(odd_bytes)));
  Struct even(std::as_bytes(std::span(even_bytes)));
  odd.point(1, from.view(2));
  even.point(8, to.view(1));
  round_trip(batch_of(kernel, odd, even));
  EXPECT_THAT(contents(client(), to), ElementsAre(1, 307, 3, 4));
}

TEST_P(SavedJobs, CopiesAndFillsKeepTheirPartsAndTheirExactBits) {
  const auto x = counting<float>("x", 16);
  const auto whole = counting<float>("whole", 2);
  const auto host = must(client().host_buffer<float>(4));
  const auto flags = must(client().buffer<bool>(2));
  host.span()[0] = 42;
  compare("host", host);
  compare("flags", flags);
  Batch batch;
  const auto fill = [&](BufferView to, auto value) {
    batch.fill_bytes(to, std::as_bytes(std::span(&value, 1)));
  };
  batch.copy(x.view(1, 2), host.view(2));
  batch.copy(whole, x.view(14));
  batch.copy(host.view(0, 1), x.view(13));
  batch.fill(whole, -0.0F);
  fill(x.view(0, 2), 0.1F);
  fill(x.view(2, 1), std::bit_cast<float>(0xffc00123));
  fill(x.view(3, 1), std::uint8_t{7});
  fill(x.view(4, 2), 1e300);
  fill(flags, std::uint8_t{2});
  EXPECT_TRUE(round_trip(batch).buffers.at("host").host);
}

TEST_P(SavedJobs, AMatmulKeepsItsLayoutAlsoInsideABufferOfAnotherType) {
  const auto in = counting<float>("in", 64);
  const auto out = counting<std::uint8_t>("out", 256);
  Batch batch;
  batch.matmul({.m = 2,
                .n = 2,
                .k = 4,
                .a = {.data = in.view(4), .transposed = true, .row_stride = 4},
                .b = {.data = in.view(40), .batch_stride = 0},
                .out = {.data = {BufferView(out).handle, 64, 192}, .row_stride = 4},
                .bias = in.view(60),
                .activation = Activation::kRelu,
                .alpha = 0.1F,
                .beta = 2,
                .count = 2});
  round_trip(batch);
}

TEST_P(SavedJobs, AddressesPointIntoTheJobsBuffersWhicheverBatchStoredThem) {
  const Kernel kernel = must(client().kernel(
      {.code =
           "__global__ void k(int*** tables) { *tables[1][0] += *tables[1][2] + (tables[1][1] == nullptr); }",
       .entry = "k",
       .params = {"ptr tables"}}));
  const auto x = counting<int>("x", 4);
  const auto y = counting<int>("y", 4);
  const auto inner = must(client().buffer<std::uint64_t>(3));
  const auto outer = must(client().buffer<std::byte>(16));
  Batch earlier;
  earlier.fill_addresses(inner, std::array{x.view(1), BufferView{}, y.view(3)});
  run(client(), earlier);
  Batch batch;
  batch.fill_addresses(outer.view(8), std::array{BufferView(inner)});
  batch.launch(kernel, outer);
  EXPECT_EQ(round_trip(batch).shares.at(0).weight, 0);
  EXPECT_THAT(contents(client(), x), ElementsAre(1, 7, 3, 4));
}

TEST_P(SavedJobs, APublishedBufferIsSavedSoThatTheJobNeedsNoPublication) {
  must(publish_pair(client(), 5));
  const Published pair = must(client().open("pair"));
  const auto out = counting<int>("out", 3);
  Batch batch;
  batch.copy(must(pair.tensor("b")).data, out);
  ASSERT_OK(client().unpublish("pair"));
  EXPECT_FALSE(round_trip(batch).buffers.at("pair").published);
}

TEST_P(SavedJobs, AKernelKeepsItsHeadersVariablesAndOptionsWhenItsFilesAreGone) {
  put("tree/include/lib/scale.h", "// Caf\xe9\n#include \"../../src/own.h\"\n#define SCALE (OWN * OPTION)");
  put("tree/src/own.h", "#define OWN 2");
  put("tree/src/more/own.h", "#define MORE 1000");
  const std::string source = put("tree/src/k.cu", R"(
    #include <lib/scale.h>
    #include "more/own.h"
    #include "given.h"
    __constant__ int base[2];
    __global__ void k(int* x, int n) { *x = base[1] + SCALE * n + MORE + GIVEN; })");
  const Kernel kernel = must(client().kernel({.entry = "k",
                                              .params = {"ptr x", "i32 n"},
                                              .dynamic = {"n"},
                                              .options = {"-DOPTION=3"},
                                              .headers = {{"given.h", "#define GIVEN 10000"}},
                                              .keep_restrict = true,
                                              .name = "scale",
                                              .cap_variants = true,
                                              .insert_wait = true,
                                              .source = source,
                                              .compiler = Compiler::kNvrtc,
                                              .no_replay = true,
                                              .include_dirs = {path("tree/include")},
                                              .variables = {{"base", std::array{0, 100}}}}));
  fs::remove_all(path("tree"));
  const auto x = counting<int>("x", 1);
  expect_same_definition(round_trip(batch_of(kernel, x, 1)), "scale", kernel);
  EXPECT_THAT(contents(client(), x), ElementsAre(11106));
}

TEST_P(SavedJobs, AModuleIsSavedByteForByte) {
  if (!on_gpu()) GTEST_SKIP() << "The host device takes no module.";
  const Kernel kernel = must(client().kernel({.code = R"(.version 7.0
    .target sm_70
    .address_size 64
    .visible .entry seven(.param .u64 x) { .reg .u64 p; ld.param.u64 p, [x]; st.u32 [p], 7; ret; })",
                                              .entry = "seven",
                                              .params = {"ptr x"}}));
  const auto x = counting<int>("x", 1);
  expect_same_definition(round_trip(batch_of(kernel, x)), "seven", kernel);
}

TEST_P(SavedJobs, ABundleIsSavedByteForByte) {
  const std::string_view code = "__global__ void k(int* x, int mark) { *x = mark; }";
  const std::string manifest = fmt::format(
      R"({{"name": "marks", "params": ["ptr x"], "variants": [{{"size": {}, "entry": "k", "args": ["x", "i32 9"]}}]}})",
      code.size());
  const Kernel kernel = must(client().kernel({.code = module::write_bundle(manifest, code)}));
  const auto x = counting<int>("x", 1);
  expect_same_definition(round_trip(batch_of(kernel, x)), "marks", kernel);
}

TEST_P(SavedJobs, ThingsOfOneNameStayApartAndAReloadCounts) {
  const Kernel first = must(client().kernel(add_spec()));
  const Kernel second = must(client().kernel(add_spec()));
  ASSERT_OK(client().reload(second, "__global__ void add(int* x, int amount, int) { *x *= amount; }"));
  const auto x = counting<int>("x", 1);
  const auto twin = must(client().buffer<int>(1));
  const auto unnamed = must(client().buffer<int>(1 << 20));
  ASSERT_OK(client().label(twin, "x"));
  Batch batch = batch_of(first, x, 2, 1);
  batch.launch(second, x, 10, 1);
  batch.copy(twin, unnamed);
  const job::Job saved = round_trip(batch);
  EXPECT_THAT(contents(client(), x), ElementsAre(30));
  EXPECT_TRUE(saved.kernels.contains("add#2") && saved.buffers.contains("x#2") &&
              saved.buffers.contains("buffer2"));
  EXPECT_LT(fs::file_size(path("moved/job.json.files/buffers.safetensors")), 1000) << "zeros take no room";
}

TEST_P(SavedJobs, ABufferOfSeveralPiecesIsSavedWhole) {
  const auto x = must(client().buffer<int>(3 << 19));
  compare("x", x);
  ASSERT_OK(client().write(x.view(x.size() - 1), std::array{9}));
  Batch batch;
  batch.copy(x.view(x.size() - 1), x);
  round_trip(batch);
}

TEST_P(SavedJobs, BuffersOfZerosAreLeftOutFromBetweenTheOthers) {
  const auto first = counting<int>("first", 4);
  const auto zeros = must(client().buffer<int>(3 << 19));
  const auto last = counting<std::uint8_t>("last", 16);
  compare("zeros", zeros);
  Batch batch;
  batch.copy(first, zeros);
  batch.copy(last, first);
  round_trip(batch);
  EXPECT_LT(fs::file_size(path("moved/job.json.files/buffers.safetensors")), 1000);

  batch.clear();
  batch.fill(zeros, 0);
  run(client(), batch);
  save_and_move(batch);
  EXPECT_THAT(names_in("moved"), ElementsAre("job.json"));
}

TEST_P(SavedJobs, EveryCommandTakesTheJob) {
  const Kernel add = must(client().kernel(add_spec()));
  const auto x = counting<int>("x", 1);
  const std::string file = save_and_move(batch_of(add, x, 1, 1));
  EXPECT_THAT(contents(client(), x), ElementsAre(1)) << "saving runs nothing";
  EXPECT_THAT(run_gantry(daemon(), {"warm", file}), HasSubstr("0 failed"));
  EXPECT_THAT(run_gantry(daemon(), {"run", file}), HasSubstr(R"({"launches": [{"resolved")"));
  EXPECT_THAT(run_gantry(daemon(), {"load", file, "--warmup=0", "--duration=20ms"}), HasSubstr("achieved"));
  EXPECT_THAT(run_gantry(daemon(), {"profile", file, "--runs=1"}), HasSubstr("0  add"));
}

TEST_P(SavedJobs, ACheckedClientsJobIsCheckedAndFailsInTheSameWay) {
  ConnectOptions checking = options();
  checking.check = true;
  Client checked = must(gantry::connect(checking));
  const Kernel add = must(checked.kernel(add_spec()));
  const auto x = must(checked.buffer<int>(1));
  ASSERT_OK(checked.label(x, "scores"));
  Batch batch;
  batch.launch(add, x, 1, 2).block(2);
  ASSERT_OK(checked.save_job(path("bug.json"), batch));
  const Status status = checked.submit(batch).wait();
  EXPECT_THAT(status.message(), HasSubstr("scores"));
  EXPECT_EQ(nlohmann::json::parse(run_gantry(daemon(), {"run", path("bug.json")}, 1))["message"],
            status.message());
}

TEST_P(SavedJobs, AFailureLeavesAnEarlierJobAsItWasAndASuccessLeavesOtherFilesAlone) {
  const Kernel add = must(client().kernel(add_spec()));
  const auto x = counting<int>("x", 1);
  const std::string file = save_and_move(batch_of(add, x, 1, 1));
  const std::string text = must(read_file(file));
  put("moved/job.json.files/notes.txt", "mine");
  ASSERT_OK(client().reload(add, "__global__ void add(int*, int, int) { /* changed */ }"));

  EXPECT_THAT(client().save_job(file, batch_of(add, x, 1)),
              FailsWith(Code::kInvalidArgument, "item 0: kernel 'add': 2 arguments for 3 parameters"));
  const Batch with_freed_buffer = batch_of(add, must(client().buffer<int>(1)), 1, 1);
  EXPECT_THAT(client().save_job(file, with_freed_buffer), FailsWith(Code::kNotFound, "buffer"));
  EXPECT_THAT(client().save_job(file, batch_of(Kernel())),
              FailsWith(Code::kInvalidArgument, "never created"));
  EXPECT_THAT(client().save_job(path("moved"), Batch()),
              FailsWith(Code::kInvalidArgument, "not a plain file"));
  EXPECT_THAT(client().save_job(path("absent/job.json"), Batch()),
              FailsWith(Code::kNotFound, "absent/job.json"));
  EXPECT_EQ(must(read_file(file)), text);
  EXPECT_THAT(must(read_file(path("moved/job.json.files/add.cu"))), Not(HasSubstr("changed")));
  EXPECT_THAT(names_in("moved"), UnorderedElementsAre("job.json", "job.json.files"));

  ASSERT_OK(client().save_job(file, batch_of(add, x, 2, 1)));
  EXPECT_THAT(must(read_file(path("moved/job.json.files/add.cu"))), HasSubstr("changed"));
  EXPECT_THAT(names_in("moved/job.json.files"),
              UnorderedElementsAre("add.cu", "buffers.safetensors", "notes.txt"));
}

}  // namespace
}  // namespace gantry::testing
