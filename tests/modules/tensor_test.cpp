// Tensor parameters, from CUDA C++.
#include "server/compile/compile.h"
#include "tests/modules/code.h"

namespace gantry::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

GANTRY_SUITE(Tensors, every_setting());
GANTRY_CACHE_SUITE(TensorKernels);

KernelSpec scaled_copy() {
  return {
      .code =
          R"(__global__ void copy(gantry::Tensor<int, 2> to, int scale, gantry::Tensor<const int, 2> from) {
                       for (int i = 0; i < to.shape[0]; ++i) {
                         for (int j = 0; j < to.shape[1]; ++j) to(i, j) = scale * from(i, j);
                       }
                     })",
      .entry = "copy",
      .params = {"tensor<i32,2> to", "i32 scale", "tensor < i32 , 2 >from"}};
}

TEST_P(Tensors, ReachTheElementsThatTheirShapeAndStridesSayAndNoOthers) {
  Client client = connect();
  const Kernel copy = must(client.kernel(scaled_copy()));
  const auto x = must(client.host_buffer<int>(7));
  const auto y = must(client.host_buffer<int>(6));
  std::ranges::copy(std::array{0, 1, 2, 3, 4, 5, 6}, x.span().begin());
  const auto from = [&](const Tensor& source) { return batch_of(copy, tensor(y, {2, 3}), 10, source); };
  run_until_replayed(client, from(tensor(x, {2, 3})));
  EXPECT_THAT(y.span(), ElementsAre(0, 10, 20, 30, 40, 50));
  EXPECT_TRUE(run(client, from({x.view(1), ScalarType::kI32, {2, 3}, {1, 2}})).replayed);
  EXPECT_THAT(y.span(), ElementsAre(10, 30, 50, 20, 40, 60));
  run(client, from(tensor(x, {2, 3}, {0, 3})));
  EXPECT_THAT(y.span(), ElementsAre(0, 30, 60, 0, 30, 60));
  run(client, batch_of(copy, tensor(y, {0, 100}), 10, Tensor{x.view(7), ScalarType::kI32, {INT64_MAX, 0}}));

  const auto refusal = [&](const Tensor& source) { return client.submit(from(source)).wait(); };
  const auto outside = FailsWith(Code::kOutOfRange, "past the end of a buffer of 28 bytes");
  EXPECT_THAT(refusal(tensor(x, {2, 4})),
              FailsWith(Code::kOutOfRange, "'from': shape [2, 4] with strides [4, 1]"));
  EXPECT_THAT(refusal({x.view(2), ScalarType::kI32, {2, 3}}), outside);
  EXPECT_THAT(refusal(tensor(x, {5, 1}, {1LL << 62, 1})), outside) << "the product wraps to 0";
  EXPECT_THAT(refusal(tensor(x, {2, 1}, {1LL << 62, 1})), outside) << "the bytes wrap to 4";
  EXPECT_THAT(refusal(tensor(x, {3, 3}, {1LL << 62, 1LL << 62})), outside) << "the sum wraps to 1";
  EXPECT_THAT(refusal(tensor(x, {2, 3}, {-3, 1})), IsInvalid("strides [-3, 1] may not be negative"));
  EXPECT_THAT(refusal({{BufferView(x).handle, 2}, ScalarType::kI32, {1, 1}}),
              IsInvalid("offset 2 is not a multiple"));
  EXPECT_THAT(refusal(tensor(x, {6})),
              IsInvalid("declared 'tensor<i32, 2> from', and was given a tensor<i32, 1>"));
  EXPECT_THAT(refusal({x, ScalarType::kF32, {2, 3}}), IsInvalid("was given a tensor<f32, 2>"));
  EXPECT_THAT(refusal(tensor(x, {2, 3}, {1})), IsInvalid("2 extents and 1 strides"));
  EXPECT_THAT(refusal(tensor(x, {})), IsInvalid("1 to 8 dimensions"));
  EXPECT_THAT(client.submit(batch_of(copy, y, 10, x)).wait(), IsInvalid("was given no tensor"));
  EXPECT_THAT(client.submit(batch_of(copy, tensor(y, {2, 3}))).wait(),
              IsInvalid("1 arguments for 3 parameters (to, scale, from)"));
  EXPECT_THAT(client.submit(batch_of(must(client.kernel(add_spec())), tensor(y, {6}), 1, 1)).wait(),
              IsInvalid("declared 'ptr x', and was given a tensor<i32, 1>"));
  EXPECT_THAT(y.span(), ElementsAre(0, 30, 60, 0, 30, 60));
}

KernelSpec hint_writer() {
  return {.code = R"(__global__ void k(gantry::Tensor<int, 2> x) {
                       GANTRY_ASSUME(x);
                       constexpr int hints[] = {GANTRY_DIV(x), GANTRY_DIV_SHAPE(x, 0), GANTRY_DIV_SHAPE(x, 1),
                           GANTRY_DIV_STRIDE(x, 0), GANTRY_DIV_STRIDE(x, 1), GANTRY_UNIT_STRIDE(x, 0),
                           GANTRY_UNIT_STRIDE(x, 1), GANTRY_DIV_SHAPE(other, 0)};
                       for (int i = 0; i < 8; ++i) x.data[i] = hints[i];
                     })",
          .entry = "k",
          .params = {"tensor<i32, 2> x"}};
}

TEST_P(TensorKernels, HaveAHintForTheBaseAndEachExtentAndStride) {
  restart();
  Client client = connect();
  const Kernel kernel = must(client.kernel(hint_writer()));
  const auto x = must(client.host_buffer<int>(256));
  EXPECT_THAT(launch(client, kernel, Tensor{x.view(2), ScalarType::kI32, {6, 12}, {32, 1}}).hints,
              ElementsAre(8, 2, 4, 16, kEqualsOne));
  EXPECT_THAT(x.span().subspan(2, 8), ElementsAre(8, 2, 4, 16, 1, 0, 1, 1));

  const Tensor rows = tensor(x, {6, 12}, {32, 1});
  const WarmKernel warmed{hint_writer(),
                          {{{rows}, {{"x.shape[1]", 2}, {"x.strides[0]", 32}, {"x.strides[1]", 1}}}}};
  ASSERT_OK(warm(options(), {&warmed, 1}));
  Batch overridden;
  overridden.launch(kernel, rows)
      .hint("x.shape[1]", 2)
      .hint("x.strides[0]", 32)
      .hint("x.strides[1]", kNoHint);
  EXPECT_EQ(run(client, overridden).launches[0].resolved, Resolution::kDisk) << "the proto carries the same";
  EXPECT_THAT(x.span().first(8), ElementsAre(16, 2, 2, 32, 1, 0, 0, 1));

  overridden.launch(kernel, rows).hint("x.shape[0]", 4);
  EXPECT_THAT(client.submit(overridden).wait(), IsInvalid("'x.shape[0]': hint 4 does not divide 6"));
}

TEST_P(TensorKernels, AreCheckedAgainstTheirDeclaration) {
  Client client = connect();
  const auto x = must(client.buffer<float>(1));
  for (const std::string taken : {"gantry::Tensor<float, 2>", "gantry::Tensor<int, 1>", "float*"}) {
    const Kernel kernel = must(client.kernel(
        {.code = "__global__ void k(" + taken + ") {}", .entry = "k", .params = {"tensor<f32, 1> x"}}));
    EXPECT_THAT(client.submit(batch_of(kernel, tensor(x, {1}))).wait(),
                IsInvalid("is not a gantry::Tensor<float, 1>"));
  }
  for (const char* declared :
       {"tensor x", "tensor<f32> x", "tensor<float, 2> x", "tensor<f32, 9> x", "tensor<f32, 2, 3> x"})
    EXPECT_THAT(client.kernel({.entry = "k", .params = {declared}}),
                IsInvalid("write 'tensor<TYPE, RANK> name'"));
}

TEST_P(TensorKernels, RunFromAJobFile) {
  save("copy.cu", scaled_copy().code + "// GANTRY_UNIT_STRIDE");
  const auto step = [](const std::string& from) {
    return R"({"launch": "copy", "args": {"to": {"buffer": "y", "shape": [2, 2]}, "scale": 1, "from": )" +
           from + "}},";
  };
  Command command =
      gantry({"run", "--keep-going",
              save("job.json", R"({
      "kernels": {"copy": {"source": "copy.cu", "params": ["tensor<i32, 2> to", "i32 scale", "tensor<i32, 2> from"],
                           "dynamic": ["to.strides[1]"]}},
      "buffers": {"x": {"type": "i32", "values": [0, 1, 2, 3, 4]}, "y": {"type": "i32", "count": 4},
                  "real": {"type": "f32", "count": 4}},
      "steps": [)" + step(R"({"buffer": "x", "offset": 4, "shape": [2, 2], "strides": [1, 2]})") +
                                   step(R"("x")") + step(R"({"buffer": "real", "shape": [2, 2]})") +
                                   R"({"read": "y"}]})")});
  EXPECT_EQ(command.exit_status(), 1);
  EXPECT_THAT(command.out(),
              HasSubstr(R"("to.strides[1]": 1, "scale": 1, "from": 4, "from.shape[0]": 2, )"
                        R"("from.shape[1]": 2, "from.strides[0]": "=1", "from.strides[1]": 2})"));
  EXPECT_THAT(command.out(), HasSubstr("'from': a tensor is {"));
  EXPECT_THAT(command.out(), HasSubstr("buffer 'real' holds f32"));
  EXPECT_THAT(command.out(), HasSubstr(R"({"values": [1, 3, 2, 4]})"));
}

TEST(TensorHints, LetTheCompilerUseVectorLoads) {
  if (!has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
  const auto ptx_for = [](std::uint64_t last_stride) {
    protocol::CompileRequest request;
    request.set_target("sm_90");
    request.mutable_kernel()->set_code(R"(__global__ void k(gantry::Tensor<float, 2> x, float* sum) {
        GANTRY_ASSUME(x);
        *sum = x(threadIdx.x, 0) + x(threadIdx.x, 1) + x(threadIdx.x, 2) + x(threadIdx.x, 3);
      })");
    request.mutable_kernel()->set_entry("k");
    for (const char* param : {"tensor<f32, 2> x", "ptr sum"}) request.mutable_kernel()->add_params(param);
    for (const std::uint64_t value : std::array<std::uint64_t, 6>{16, 1, 1, 4, last_stride, 1})
      request.add_values(value);
    return must(compile::compile(request, must(TemporaryFolder::create()).path())).ptx();
  };
  EXPECT_THAT(ptx_for(kEqualsOne), HasSubstr("ld.global.v4"));
  EXPECT_THAT(ptx_for(1), Not(HasSubstr("ld.global.v4")));
}

}  // namespace
}  // namespace gantry::testing
