#include "client/examples/weights.h"

#include <algorithm>
#include <cmath>

#include "common/files.h"
#include "tests/support/status_matchers.h"

namespace gantry::example {
namespace {

class WeightsFile : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(seeded_.save(path_));
    tensors_ = must(read_safetensors(path_));
  }

  Result<Weights> load_tensors() {
    GANTRY_TRY(write_safetensors(path_, tensors_));
    return Weights::load(path_);
  }
  Result<Weights> load_bytes(std::string_view bytes) {
    GANTRY_TRY(write_file(path_, bytes));
    return Weights::load(path_);
  }
  // For a header shorter than 256 bytes.
  static std::string file_of(std::string_view header, std::string_view data = "") {
    return fmt::format("{}{}{}{}", static_cast<char>(header.size()), std::string(7, '\0'), header, data);
  }
  template <typename T>
  void set_value_bias(const std::string& type, T value) {
    tensors_["value.bias"] = StoredTensor::of<T>(type, {1}, {&value, 1});
  }
  float value_bias() { return static_cast<float>(must(load_tensors()).values()[layout().value.bias.first]); }

  static auto refused(const std::string& text) { return FailsWith(Code::kInvalidArgument, text); }

  TemporaryFolder folder_ = must(TemporaryFolder::create());
  std::filesystem::path path_ = folder_.path() / "weights.safetensors";
  Weights seeded_ = Weights::seeded(7);
  StoredTensors tensors_;
};

bool same(const Weights& a, const Weights& b) {
  return std::ranges::equal(std::as_bytes(a.values()), std::as_bytes(b.values()));
}

TEST_F(WeightsFile, SavedWeightsLoadBitForBit) {
  const Weights loaded = must(Weights::load(path_));
  EXPECT_TRUE(same(loaded, Weights::seeded(7)));
  EXPECT_FALSE(same(loaded, Weights::seeded(8)));
}

TEST_F(WeightsFile, EachFloatTypeIsRoundedToHalfPrecision) {
  set_value_bias("F32", 0.1f);
  EXPECT_EQ(value_bias(), 0.0999755859375f);
  set_value_bias("BF16", std::uint16_t{0xC020});
  EXPECT_EQ(value_bias(), -2.5f);
  set_value_bias("F16", std::uint16_t{0x3E00});
  EXPECT_EQ(value_bias(), 1.5f);
}

TEST_F(WeightsFile, MetadataAndPaddingAreAccepted) {
  ASSERT_OK(write_file(path_, file_of(R"({"__metadata__":{"format":"pt"},)"
                                      R"("a":{"dtype":"U8","shape":[2],"data_offsets":[1,3]}}   )",
                                      "xyz")));
  const StoredTensors tensors = must(read_safetensors(path_));
  ASSERT_EQ(tensors.size(), 1);
  EXPECT_EQ(tensors.at("a").bytes, "yz");
}

TEST_F(WeightsFile, AFileCutAnywhereSaysSo) {
  const std::string whole = must(read_file(path_));
  for (const std::size_t size : {0UL, 5UL, 8UL, 100UL, whole.size() / 2, whole.size() - 1}) {
    EXPECT_THAT(load_bytes(whole.substr(0, size)), refused("weights.safetensors: the file is cut short"))
        << size;
  }
}

TEST_F(WeightsFile, OtherFilesAreRefused) {
  EXPECT_THAT(load_bytes("version 1 of some text"), refused("not a safetensors file"));
  EXPECT_THAT(load_bytes(file_of("{oops")), refused("not valid JSON"));
  EXPECT_THAT(load_bytes(file_of(R"({"a":3})")), refused("tensor 'a' needs a dtype"));
  EXPECT_THAT(load_bytes(file_of(R"({"a":{"dtype":"U8","shape":[-1],"data_offsets":[0,0]}})")),
              refused("tensor 'a' needs a dtype"));
  EXPECT_THAT(load_bytes(file_of(R"({"a":{"dtype":"U8","shape":[],"data_offsets":[1,0]}})")),
              refused("ends before it begins"));
  EXPECT_THAT(Weights::load(folder_.path() / "absent").status().message(), testing::HasSubstr("absent"));
}

TEST_F(WeightsFile, MissingAndUnknownTensorsAreNamed) {
  tensors_["layers.7.norm1.bias"] = tensors_["norm.bias"];
  EXPECT_THAT(load_tensors(), refused("tensor 'layers.7.norm1.bias' is not the network's"));
  tensors_.erase("norm.bias");
  EXPECT_THAT(load_tensors(), refused("tensor 'norm.bias' is missing"));
}

TEST_F(WeightsFile, ATransposedTensorIsRefused) {
  tensors_["policy.weight"].shape = {kWidth, kColumns};
  EXPECT_THAT(load_tensors(),
              refused("'policy.weight': its shape is [128, 7], but the network needs [7, 128]"));
}

TEST_F(WeightsFile, UnusableValuesAreRefused) {
  set_value_bias("I32", 1);
  EXPECT_THAT(load_tensors(), refused("its type is I32"));
  set_value_bias("F16", 1.0f);
  EXPECT_THAT(load_tensors(), refused("it has 4 bytes, but its type and shape take 2"));
  for (const float value : {1e5f, NAN}) {
    set_value_bias("F32", value);
    EXPECT_THAT(load_tensors(), refused("not a finite number in half precision"));
  }
}

}  // namespace
}  // namespace gantry::example
