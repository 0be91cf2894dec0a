// gantry-compiler, run as the supervisor runs it.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <csignal>

#include "common/channel.h"
#include "common/files.h"
#include "common/process.h"
#include "server/compile/nvcc/nvcc_compiler.h"
#include "server/sandbox/sandbox.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

struct Compiler {
  // `command` is a program that runs the compiler, with its arguments.
  explicit Compiler(std::vector<std::string> command = {}) {
    command.insert(command.end(), {beside_this_program("gantry-compiler"), scratch.path()});
    auto [ours, theirs] = must(socket_pair());
    process = must(Process::spawn(command, {.descriptors = {{theirs.get(), 0}}, .own_group = true}));
    channel.emplace(std::move(ours));
  }

  Result<protocol::CompileResponse> ask(const protocol::CompileRequest& request) {
    protocol::CompileResponse response;
    GANTRY_TRY(channel->send(request));
    GANTRY_TRY(channel->receive(response));
    EXPECT_EQ(process.wait(), 0);
    if (response.has_error())
      return Status(code_from_number(response.error().code()), response.error().message());
    return response;
  }

  TemporaryFolder scratch = must(TemporaryFolder::create());
  Process process;
  std::optional<Channel> channel;
};

using CompilerProcess = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(Targets, CompilerProcess, each_target(), target_name);

TEST_P(CompilerProcess, GivesWhatTheLibraryGives) {
  const Source source{
      .code = "#include <cuda_fp16.h>\n#include \"a.h\"\n__global__ void k(half* x) { *x = K; }",
      .params = {"ptr x"},
      .headers = {{"a.h", "#define K 2.f"}}};
  auto request = request_for(source, GetParam());
  request.set_memory_limit(2ULL << 30);
  EXPECT_TRUE(must(Compiler().ask(request)).image().code() == must(build(source, GetParam())).code());
}

TEST_P(CompilerProcess, TellsAVersionWithoutAPath) {
  protocol::CompileRequest request;
  request.set_target(GetParam());
  const std::string version = must(Compiler().ask(request)).version();
  EXPECT_EQ(version, must(compiler_version(GetParam())));
  EXPECT_THAT(version, testing::Not(testing::HasSubstr("/")));
}

TEST_P(CompilerProcess, CannotReadTheUsersFiles) {
  if (!sandbox::landlock_available()) GTEST_SKIP() << "no Landlock";
  const auto folder = must(TemporaryFolder::create());
  ASSERT_OK(write_file(folder.path() / "secret", "swordfish x;\n"));
  const Source source{
      fmt::format("#include \"{}/secret\"\n__global__ void k() {{}}", folder.path().string())};
  ASSERT_THAT(build(source, GetParam()), IsRefused("swordfish"));
  EXPECT_THAT(Compiler().ask(request_for(source, GetParam())),
              testing::AllOf(IsRefused("mine.cu:1:"), testing::Not(IsRefused("swordfish"))));
}

TEST_P(CompilerProcess, NamesTheMemoryLimitThatItHit) {
  std::string code = "#define A0 1,1,1,1,1,1,1,1,\n";
  for (int i = 1; i < 9; ++i)
    code += fmt::format("#define A{0} A{1} A{1} A{1} A{1} A{1} A{1} A{1} A{1}\n", i, i - 1);
  auto request =
      request_for({code + "__device__ const int table[] = {A8};\n__global__ void k() {}"}, GetParam());
  for (const std::uint64_t mebibytes : {1, 40, 256}) {
    request.set_memory_limit(mebibytes << 20);
    EXPECT_THAT(Compiler().ask(request),
                FailsWith(Code::kResourceExhausted, fmt::format("limit of {} MiB", mebibytes)));
  }
}

TEST(NvccProcess, CannotReadTheUsersFiles) {
  if (!sandbox::landlock_available() || !nvcc_version().ok()) GTEST_SKIP() << "no Landlock, or no nvcc";
  const auto folder = must(TemporaryFolder::create());
  ASSERT_OK(write_file(folder.path() / "secret", "#error swordfish\n"));
  const Source source{.code = fmt::format("#include \"{}/secret\"", folder.path().string()),
                      .compiler = v1::COMPILER_NVCC};
  ASSERT_THAT(build(source), IsRefused("swordfish"));
  EXPECT_THAT(Compiler().ask(request_for(source)),
              testing::AllOf(IsRefused("mine.cu:1:"), testing::Not(IsRefused("swordfish"))));
}

// The compiler gets a file system of its own as its scratch folder, in sizes that stop it at different steps.
TEST(CompilerProcessWithoutRoom, NamesTheFolderAndNeverGivesCodeThatIsCutShort) {
  if (must(Process::spawn({"sh", "-c", "unshare -rm mount -t tmpfs none /tmp 2>/dev/null"})).wait() != 0)
    GTEST_SKIP() << "cannot mount a file system";
  // The table takes far more room in machine code than in source or PTX.
  Source source{R"(__device__ const int table[1 << 20] = {1}; __global__ void k(int* x) { *x = table[*x]; })",
                {"ptr x"}};
  std::vector requests{request_for(source, "host")};
  if (has_toolkit() && nvcc_version().ok()) {
    requests.push_back(request_for({must(build(source)).ptx()}));
    source.compiler = v1::COMPILER_NVCC;
    requests.push_back(request_for(source));
  }
  for (const protocol::CompileRequest& request : requests) {
    for (const char* size : {"4k", "256k", "3m"}) {
      Compiler compiler(
          {"unshare", "-rm", "sh", "-c", R"(mount -t tmpfs -o size=$0 none "$2" && exec "$@")", size});
      EXPECT_THAT(compiler.ask(request),
                  FailsWith(Code::kResourceExhausted, "no room in " + compiler.scratch.path().string()))
          << size;
    }
  }
}

// g++ waits for ever on a named pipe, where NVRTC would give up.
TEST(BusyCompilerProcess, EndsWithItsChildrenWhenTheSupervisorGoes) {
  Compiler compiler;
  const auto pipe = compiler.scratch.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  ASSERT_OK(compiler.channel->send(request_for({fmt::format("#include \"{}\"", pipe.string())}, "host")));
  const Descriptor writer(
      open(pipe.c_str(), O_WRONLY));  // Returns once the compile has opened the other end.
  compiler.channel.reset();
  EXPECT_EQ(compiler.process.wait(), 128 + SIGKILL);
  pollfd no_reader{.fd = writer.get(), .events = 0, .revents = 0};
  EXPECT_EQ(poll(&no_reader, 1, 20'000), 1);
}

TEST(IdleCompilerProcess, ExitsWhenTheSupervisorGoes) {
  Compiler compiler;
  compiler.channel.reset();
  EXPECT_EQ(compiler.process.wait(), 0);
}

}  // namespace
}  // namespace gantry::compile
