// How recorded code reaches the daemon and its workers, and leaves them.
#include "tests/model_file/recorded.h"

#include <unistd.h>

#include <csignal>

#include "tests/cards/machine.h"
#include "tests/support/raw_client.h"

namespace gantry::stand_in {
namespace {

using testing::answers_of_recorded;
using ::testing::ElementsAre;
using testing::eventually;
using ::testing::HasSubstr;
using testing::IsInvalid;
using testing::RecordedModel;

std::string recorded_cubin(const std::string& target = "sm_120") {
  return testing::compiled(target, testing::kRecordedSource).code();
}

class Recorded : public ::testing::TestWithParam<Transport> {
 protected:
  void start(std::vector<std::string> flags = {}) {
    flags.emplace_back("--no-standby");
    daemon_ = &machine_.start(flags);
    client_.emplace(must(gantry::connect(daemon_->options(GetParam()))));
  }
  Status publish(const RecordedModel& model, float weight = 10, const PublishOptions& options = {}) {
    return client_->publish("net", model.save(folder_.path() / "net.model", weight), options).status();
  }
  bool comes_to_hold_no_code() const {
    return eventually([&] { return machine_.status().recorded_code_bytes() == 0; });
  }

  Machine machine_{{.card = kRtx5090}};
  TemporaryFolder folder_ = must(TemporaryFolder::create());
  RecordedModel model_{recorded_cubin(), "sm_120"};
  detail::LocalDaemon* daemon_ = nullptr;
  std::optional<Client> client_;
};
INSTANTIATE_TEST_SUITE_P(, Recorded, ::testing::Values(Transport::kSharedMemory, Transport::kGrpc),
                         [](const auto& each) { return each.param == Transport::kGrpc ? "grpc" : "shm"; });

TEST_P(Recorded, ACubinIsSentAndLoadedOnceForAllItsKernelsAndGenerations) {
  start({"--max-source-bytes", "1024"});
  // The cubin takes several chunks.
  model_.contents.mutable_code(0)->append(3 << 20, '\0');
  const std::size_t loads = machine_.module_loads();
  ASSERT_OK(publish(model_));
  EXPECT_THAT(answers_of_recorded(*client_), ElementsAre(15, 25));
  const std::uint64_t uploaded = machine_.status().uploaded_code_bytes();
  EXPECT_NEAR(uploaded, model_.contents.code(0).size(), 100);

  for (const float weight : {100.0F, 1000.0F}) ASSERT_OK(publish(model_, weight));
  EXPECT_THAT(answers_of_recorded(*client_), ElementsAre(1005, 2005));
  EXPECT_EQ(machine_.status().uploaded_code_bytes(), uploaded);
  EXPECT_EQ(machine_.status().recorded_code_bytes(), uploaded);
  EXPECT_EQ(machine_.status().compiles(), 0);
  EXPECT_EQ(machine_.module_loads(), loads + 1);
  EXPECT_EQ(machine_.module_unloads(), 0);

  ASSERT_OK(client_->unpublish("net"));
  EXPECT_TRUE(comes_to_hold_no_code());
  EXPECT_TRUE(eventually([&] { return machine_.module_unloads() == 1; }));
}

TEST_P(Recorded, AModelIsProfiledWithoutBeingPublishedUnlessItIsForAnotherCard) {
  start();
  EXPECT_THAT(
      machine_.gantry({"profile", model_.save(folder_.path() / "net.model", 10), "--runs=1", "--size=8"}),
      ::testing::ContainsRegex("0  idle .*\n +1  recorded_scale .*\n +2  recorded_shift "));
  EXPECT_THAT(machine_.gantry({"evict", "--all"}), HasSubstr("evicted 3 variants"));
  EXPECT_TRUE(comes_to_hold_no_code());
  model_.contents.mutable_model()->mutable_origin()->set_architecture("sm_90");
  EXPECT_EQ(machine_.gantry({"profile", model_.save(folder_.path() / "net.model", 10)}, 1), "");
}

TEST_P(Recorded, AnotherValueOfAVariableMakesOtherCode) {
  start();
  ASSERT_OK(publish(model_));
  ASSERT_OK(client_->publish(
      "other", RecordedModel(recorded_cubin(), "sm_120", 7).save(folder_.path() / "other", 10)));
  EXPECT_THAT(answers_of_recorded(*client_), ElementsAre(15, 25));
  EXPECT_THAT(answers_of_recorded(*client_, "other"), ElementsAre(17, 27));
}

TEST_P(Recorded, CodeIsLoadedAgainAfterAnEvictionOrAWorkersDeathAndNotSentAgain) {
  start();
  ASSERT_OK(publish(model_));
  const std::uint64_t uploaded = machine_.status().uploaded_code_bytes();
  const std::size_t loads = machine_.module_loads();
  EXPECT_THAT(machine_.gantry({"evict", "--all"}), HasSubstr("evicted 3 variants"));
  EXPECT_TRUE(eventually([&] { return machine_.module_unloads() == 1; }));
  EXPECT_THAT(answers_of_recorded(*client_), ElementsAre(15, 25));
  EXPECT_EQ(machine_.module_loads(), loads + 1);

  kill(static_cast<pid_t>(machine_.status().domains(0).worker_pid()), SIGKILL);
  ASSERT_TRUE(eventually([&] { return machine_.status().worker_restarts() == 1; }));
  EXPECT_THAT(answers_of_recorded(*client_), ElementsAre(15, 25));
  EXPECT_EQ(machine_.status().uploaded_code_bytes(), uploaded);
}

TEST_P(Recorded, AWorkersSuccessorKeepsNoCodeOfAModelThatItNeverLoads) {
  start();
  ASSERT_OK(publish(model_));
  kill(static_cast<pid_t>(machine_.status().domains(0).worker_pid()), SIGKILL);
  ASSERT_TRUE(eventually([&] { return machine_.status().worker_restarts() == 1; }));
  ASSERT_OK(client_->unpublish("net"));
  EXPECT_TRUE(comes_to_hold_no_code());
}

TEST_P(Recorded, SeveralGpusAndAnotherIdentityShareOneCopyOfTheCode) {
  start({"--gpus", "0,0"});
  ASSERT_OK(publish(model_));
  const std::uint64_t uploaded = machine_.status().uploaded_code_bytes();
  for (const std::uint32_t gpu : {0, 1}) {
    ConnectOptions options = daemon_->options(GetParam());
    options.gpu = gpu;
    Client there = must(gantry::connect(options));
    EXPECT_THAT(answers_of_recorded(there), ElementsAre(15, 25));
  }
  EXPECT_OK(publish(model_, 10, {.identity = fmt::format("uid:{}", getuid() + 1)}));
  EXPECT_EQ(machine_.status().uploaded_code_bytes(), uploaded);
}

TEST_P(Recorded, LaunchesTakeClustersCooperationAndAllSharedMemory) {
  start();
  wire::BatchWriter writer;
  wire::LaunchItem& clustered = testing::add_relocated_launch(writer, RecordedModel::kIdle, {}, {});
  clustered.grid.x = clustered.cluster.x = 4;
  clustered.shared_bytes = kRtx5090.shared_per_block;
  testing::add_relocated_launch(writer, RecordedModel::kIdle, {}, {}).flags = wire::kCooperative;
  model_.contents.mutable_model()->mutable_sizes(0)->mutable_items()->append(text_of(writer.bytes()));
  EXPECT_OK(publish(model_));
}

TEST_P(Recorded, AMistakeIsNamedAndLeavesNoCodeBehind) {
  start();
  const auto with = [&](const std::function<void(v1::ModelContents&)>& change) {
    RecordedModel changed = model_;
    change(changed.contents);
    return publish(changed);
  };
  EXPECT_THAT(with([](auto& file) { file.mutable_variables(0)->set_symbol("bais"); }),
              IsInvalid("has no variable 'bais'"));
  EXPECT_THAT(with([](auto& file) { file.mutable_variables(0)->set_value("12"); }),
              IsInvalid("'bias' has 4 bytes, and its value has 2"));
  EXPECT_THAT(with([](auto& file) { file.set_code(0, "int x;"); }), IsInvalid("must be a cubin"));
  EXPECT_THAT(with([](auto& file) { file.mutable_code(0)->resize(100); }), IsInvalid("cut short"));
  EXPECT_THAT(with([](auto& file) { file.set_code(0, recorded_cubin("sm_90")); }),
              FailsWith(Code::kFailedPrecondition, "a cubin for sm_90, and the device is sm_120"));
  EXPECT_TRUE(comes_to_hold_no_code());
  EXPECT_THAT(with([](auto& file) {
                file.mutable_kernels(2)->mutable_definition()->set_entry(std::string(5000, 'k'));
              }),
              IsInvalid("the cubin has no kernel 'kkk"));
  EXPECT_THAT(with([](auto& file) { file.mutable_kernels(2)->mutable_definition()->set_entry("follow"); }),
              IsInvalid("the compiled kernel takes 1"));
  EXPECT_TRUE(comes_to_hold_no_code());
  EXPECT_OK(publish(model_));
  EXPECT_EQ(machine_.status().worker_restarts(), 0);
}

TEST_P(Recorded, AnOriginThatDoesNotFitIsRefusedBeforeAnyCodeIsSent) {
  start();
  model_.contents.mutable_model()->mutable_origin()->set_cuda_version(99010);
  EXPECT_THAT(publish(model_), FailsWith(Code::kFailedPrecondition,
                                         "recorded with CUDA 99.1, and the daemon's driver serves"));
  EXPECT_THAT(publish({recorded_cubin(), "sm_121"}),
              FailsWith(Code::kFailedPrecondition,
                        "(sm_121), and the daemon has NVIDIA GeForce RTX 5090 (sm_120); export it again"));
  EXPECT_EQ(machine_.status().uploaded_code_bytes(), 0);
  model_.contents.mutable_model()->mutable_origin()->set_cuda_version(GANTRY_CUDA_MAJOR * 1000 + 990);
  EXPECT_OK(publish(model_));
}

TEST_P(Recorded, TheCommandsShowTheOriginAndTheKernels) {
  start();
  ASSERT_OK(publish(model_));
  EXPECT_THAT(machine_.gantry({"models"}),
              HasSubstr("recorded from Some framework 1.0 on Some GPU (sm_120), with CUDA 12.8"));
  EXPECT_THAT(machine_.gantry({"kernels"}), HasSubstr("recorded_scale"));
  EXPECT_THAT(machine_.gantry({"explain", "recorded_shift"}), HasSubstr("recorded_shift"));
  EXPECT_THAT(detail::dump_variant(daemon_->options(), "idle", ""),
              FailsWith(Code::kFailedPrecondition, "recorded as machine code"));
}

TEST(CodeUpload, ChunksMustFollowEachOtherAndStayWithinTheLimits) {
  Machine machine({});
  testing::RawClient raw(machine.start().options().runtime_dir);
  ASSERT_OK(raw.hello());
  const auto send = [&](std::uint64_t size, std::uint64_t offset, std::size_t bytes) {
    v1::AttachRequest request;
    request.mutable_upload_code()->set_size(size);
    request.mutable_upload_code()->set_offset(offset);
    request.mutable_upload_code()->set_data(std::string(bytes, 'x'));
    return raw.call(request).status();
  };
  EXPECT_THAT(send(20, 10, 10), IsInvalid("no upload of code is in progress"));
  EXPECT_OK(send(20, 0, 10));
  EXPECT_THAT(send(20, 11, 9), IsInvalid("does not follow"));
  EXPECT_THAT(send(20, 0, 21), IsInvalid("past the code's end"));
  EXPECT_THAT(send(20, 0, 20), IsInvalid("malformed"));
  EXPECT_THAT(send(0, 0, 0), IsInvalid("malformed"));
  EXPECT_EQ(send(std::uint64_t{1} << 30, 0, 1).code(), Code::kResourceExhausted);
  EXPECT_EQ(send(4 << 20, 0, 3 << 20).code(), Code::kResourceExhausted);
  EXPECT_EQ(machine.status().recorded_code_bytes(), 0);
}

}  // namespace
}  // namespace gantry::stand_in
