// A Scope and its parts, with an owner that is no client.
#include "tests/supervisor/fixture.h"

namespace gantry::supervisor {
namespace {

class Scopes : public SupervisorTest {
 protected:
  Scopes() { calls.connect(device); }

  Handle kernel(const std::string& name, Handle kept = {}) {
    Outcome<Result<Handle>> added;
    EXPECT_OK(scope.kernels().add(kernel_named(name), kept, added.callback()));
    device.answer_all();
    return must(added.value());
  }

  Handle buffer(const v1::CreateBuffer& request) {
    Outcome<Result<Handle>> created;
    EXPECT_OK(scope.create_buffer(request, created.callback()));
    device.answer_all();
    return must(created.value());
  }

  // Starts to publish a new buffer as "weights", and answers the calls that take it out of the scope.
  void start_publishing(Outcome<Result<v1::Publication>>& published) {
    v1::CreateBuffer create = buffer_of(256);
    create.set_for_publishing(true);
    v1::Publish request;
    request.set_name("weights");
    request.set_buffer(buffer(create).value());
    request.add_tensors()->set_type("f32");
    request.mutable_tensors(0)->add_shape(64);
    ASSERT_OK(scope.publish(request, 0, published.callback()));
    ASSERT_THAT(device.new_calls(), ElementsAre(kDrain, kRetire));
    device.answer(kDrain);
    device.answer(kRetire);
    ASSERT_THAT(device.new_calls(), ElementsAre(kUnmapSegment));
    device.answer(kUnmapSegment);
  }

  // Publishes the first generation, and opens it.
  Handle subscribe() {
    Outcome<Result<v1::Publication>> published, opened;
    start_publishing(published);
    v1::OpenPublished request;
    request.set_name("weights");
    EXPECT_OK(scope.open_published(request, {}, opened.callback()));
    device.answer_all();
    return Handle(must(opened.value()).handle());
  }

  protocol::AddClient description() const {
    protocol::AddClient message;
    scope.describe(message);
    return message;
  }

  std::size_t segments() const {
    std::size_t count = 0;
    scope.for_each_segment([&](const auto& /*extent*/, const auto& /*descriptor*/) { ++count; });
    return count;
  }

  StandIn device;
  CallQueue calls{7};
  std::uint64_t started = 0;
  Scope scope{{supervisor.services(), gpu, {"uid:1"}, calls, [this] { return started; }}};
};

TEST_F(Scopes, AReleasedKernelCountsAgainstTheLimitUntilItsLastBatchIsDone) {
  settings.limits.kernels = 1;
  const Handle first = kernel("first");
  Outcome<Status> released;
  ASSERT_OK(scope.kernels().release(first, 5, released.callback()));
  EXPECT_THAT(device.new_calls(), ElementsAre(kDrain, kRetire));
  EXPECT_EQ(device.last(kDrain).request.drain().batch(), 5U);
  EXPECT_EQ(device.last(kRetire).request.client(), 7U);

  device.answer(kRetire);
  EXPECT_OK(released.value());
  EXPECT_THAT(scope.kernels().evict(first, {}), FailsWith(Code::kNotFound, "released"));
  EXPECT_THAT(scope.kernels().add(kernel_named("second"), {}, {}),
              FailsWith(Code::kResourceExhausted, "--max-kernels"));
  EXPECT_EQ(description().kernels(0).last_batch(), 5U);

  device.answer(kDrain);
  const Handle second = kernel("second");
  EXPECT_EQ(second.slot(), first.slot());
  EXPECT_NE(second, first);
}

TEST_F(Scopes, AKeptHandleIsGivenOutOnceAndSurvivesARefusal) {
  const Handle kept(3, 9);
  google::protobuf::RepeatedField<std::uint64_t> handles;
  handles.Add(kept.value());
  handles.Add(Handle(Handle::kSlots - 1, 9).value());
  scope.handles().keep(handles);
  EXPECT_EQ(scope.handles().kept(), 1U);

  Outcome<Result<Handle>> refused;
  ASSERT_OK(scope.kernels().add(kernel_named("k"), kept, refused.callback()));
  device.answer(kAddKernel, no_memory());
  EXPECT_THAT(refused.value(), FailsWith(Code::kResourceExhausted, "full"));
  EXPECT_THAT(scope.kernels().all(), IsEmpty());
  EXPECT_EQ(kernel("k", kept), kept);
  EXPECT_THAT(scope.handles().take(kept), FailsWith(Code::kInvalidArgument, "in use"));
}

TEST_F(Scopes, AFailedReloadKeepsTheOldCodeAndForgetsTheNew) {
  const Handle handle = kernel("k");
  const std::string old_digest = description().kernels(0).program().digest();
  v1::ReloadKernel reload;
  reload.set_code("other code");
  const SharedDefinition next = must(scope.kernels().revise(handle, reload, "", {"uid:1"}));
  Outcome<Status> reloaded;
  scope.kernels().reload({{handle, next}}, 0, reloaded.callback());
  EXPECT_EQ(scope.kernels().find_definition(next->program.digest()), next);

  device.answer(kReload, invalid("it does not compile"));
  EXPECT_THAT(reloaded.value(), FailsWith(Code::kInvalidArgument, "reload of k"));
  EXPECT_EQ(scope.kernels().find_definition(next->program.digest()), nullptr);
  EXPECT_EQ(description().kernels(0).program().digest(), old_digest);
}

TEST_F(Scopes, SmallBuffersShareASlabThatIsUnmappedAfterTheLastHasDrained) {
  const Handle first = buffer(buffer_of(100));
  EXPECT_FALSE(device.last(kAddBuffer).request.add_buffer().zero());
  const Handle second = buffer(buffer_of(100));
  EXPECT_TRUE(device.last(kAddBuffer).request.add_buffer().zero());
  EXPECT_EQ(segments(), 1U);

  Outcome<Status> first_freed, second_freed;
  ASSERT_OK(scope.free_buffer(first, 0, first_freed.callback()));
  device.answer_all();
  ASSERT_OK(scope.free_buffer(second, 2, second_freed.callback()));
  device.answer(kRetire);
  EXPECT_THAT(device.new_calls(), ElementsAre(kDrain, kRetire));
  EXPECT_EQ(gpu.stats->used_bytes.get(), 100U);
  device.answer(kDrain);
  EXPECT_THAT(device.new_calls(), ElementsAre(kUnmapSegment));
  EXPECT_EQ(gpu.stats->used_bytes.get(), 0U);
  EXPECT_EQ(segments(), 1U);
  device.answer(kUnmapSegment);
  EXPECT_EQ(segments(), 0U);
}

TEST_F(Scopes, ABufferThatFailsAtEitherStepLeavesNothingBehind) {
  for (const Kind failing : {kCreateSegment, kAddBuffer}) {
    Outcome<Result<Handle>> created;
    ASSERT_OK(scope.create_buffer(buffer_of(kSegment), created.callback()));
    if (failing == kAddBuffer) device.answer(kCreateSegment);
    device.answer(failing, no_memory());
    EXPECT_THAT(created.value(), FailsWith(Code::kResourceExhausted, "full"));
    device.answer(kUnmapSegment);
    EXPECT_TRUE(gpu.device_memory.free.unused());
    EXPECT_EQ(scope.buffers().bytes(), 0U);
  }
  EXPECT_EQ(buffer(buffer_of(1)).slot(), 0U);
}

TEST_F(Scopes, ALimitRefusesABufferWithoutCallingTheWorker) {
  settings.limits.buffers = 2;
  settings.limits.buffer_bytes = 1000;
  subscribe();
  EXPECT_THAT(scope.create_buffer(buffer_of(1001), {}),
              FailsWith(Code::kResourceExhausted, "--max-buffer-bytes"));
  EXPECT_THAT(device.new_calls(), IsEmpty());
  buffer(buffer_of(1000));
  // The subscription is the other of the two.
  EXPECT_THAT(scope.create_buffer(buffer_of(0), {}), FailsWith(Code::kResourceExhausted, "--max-buffers"));
  EXPECT_THAT(device.new_calls(), IsEmpty());
}

TEST_F(Scopes, AnOldGenerationStaysMappedUntilTheBatchesThatBeganOnItAreDone) {
  const Handle handle = subscribe();
  const std::uint64_t old_address = description().buffers(0).address();
  started = 4;
  Outcome<Result<v1::Publication>> published;
  start_publishing(published);
  EXPECT_THAT(device.new_calls(), ElementsAre(kMapSegment));
  device.answer(kMapSegment);
  EXPECT_THAT(device.new_calls(), ElementsAre(kAddBuffer));
  EXPECT_EQ(device.last(kAddBuffer).request.add_buffer().handle(), handle.value());
  // A worker that took over now would start on the new generation.
  EXPECT_EQ(description().buffers(0).generation(), 2U);
  EXPECT_FALSE(published.has_value());

  device.answer(kAddBuffer);
  EXPECT_EQ(must(published.value()).generation(), 2U);
  EXPECT_THAT(device.new_calls(), ElementsAre(kDrain));
  EXPECT_EQ(device.last(kDrain).request.drain().batch(), 4U);
  device.answer(kDrain);
  EXPECT_EQ(device.last(kUnmapSegment).request.unmap_segment().address(), old_address);
  EXPECT_EQ(registry.supervisor().published_bytes.get(), 512U);
  device.answer(kUnmapSegment);
  EXPECT_EQ(registry.supervisor().published_bytes.get(), 256U);
}

TEST_F(Scopes, AFollowerThatCannotMapAGenerationKeepsTheOldOneAndCatchesUpLater) {
  subscribe();
  Outcome<Result<v1::Publication>> published;
  start_publishing(published);
  device.answer(kMapSegment, no_memory());
  EXPECT_THAT(published.value(), FailsWith(Code::kResourceExhausted, "keeps the generation before"));
  device.answer_all();
  EXPECT_EQ(description().buffers(0).generation(), 1U);

  scope.subscriptions().catch_up();
  device.answer_all();
  EXPECT_EQ(description().buffers(0).generation(), 2U);
  EXPECT_EQ(segments(), 1U);
}

TEST_F(Scopes, APublishedBufferCanBeReadWithinItsSizeButNotWritten) {
  v1::Chunk chunk;
  chunk.set_buffer(subscribe().value());
  EXPECT_THAT(scope.write(chunk, 0, {}), FailsWith(Code::kInvalidArgument, "read-only"));
  v1::Range range;
  range.set_buffer(chunk.buffer());
  range.set_offset(250);
  range.set_size(7);
  EXPECT_THAT(scope.read(range, 3, {}), FailsWith(Code::kOutOfRange, "256 bytes"));

  range.set_size(6);
  Outcome<Result<v1::Chunk>> got;
  ASSERT_OK(scope.read(range, 3, got.callback()));
  EXPECT_EQ(device.last(kRead).request.read().address(), description().buffers(0).address() + 250);
  EXPECT_EQ(device.last(kRead).request.read().after(), 3U);
  protocol::FromWorker bytes;
  bytes.set_data("sixsix");
  device.answer(kRead, {}, bytes);
  EXPECT_EQ(must(got.value()).data(), "sixsix");
}

}  // namespace
}  // namespace gantry::supervisor
