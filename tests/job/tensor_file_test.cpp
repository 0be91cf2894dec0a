// .npy files. The example's weights cover .safetensors.
#include "client/src/tensor_file.h"

#include "common/errors.h"
#include "common/files.h"
#include "common/text.h"
#include "tests/support/status_matchers.h"

namespace gantry::detail {
namespace {

using namespace std::string_literals;

std::string npy(std::string_view description, std::string_view shape, std::string_view data,
                bool fortran = false, char version = 1) {
  const std::string header = fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}  \n",
                                         description, fortran ? "True" : "False", shape);
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + std::string(data);
}

Result<TensorFile> read_as_file(std::string_view bytes) {
  const TemporaryFolder folder = must(TemporaryFolder::create());
  GANTRY_TRY(write_file(folder.path() / "w.npy", bytes));
  return TensorFile::read(folder.path() / "w.npy");
}

TEST(Npy, EveryVersionByteOrderAndMemoryOrderGivesTheSameArray) {
  for (const std::string& file :
       {npy("'<u2'", "(2, 3)", "aAbBcCdDeEfF"), npy("'<u2'", "(2L, 3L)", "aAbBcCdDeEfF", false, 2),
        npy("'>u2'", "(2, 3)", "AaBbCcDdEeFf", false, 3), npy("'<u2'", "(2, 3)", "aAdDbBeEcCfF", true)}) {
    const TensorFile read = must(read_as_file(file));
    const TensorData& array = *must(read.find(""));
    EXPECT_EQ(array.type, ScalarType::kU16);
    EXPECT_THAT(array.shape, ::testing::ElementsAre(2, 3));
    EXPECT_EQ(text_of(array.bytes), "aAbBcCdDeEfF");
  }
  EXPECT_EQ(must(read_as_file(npy("'|b1'", "()", "\1"))).tensors()[0].type, ScalarType::kBool);
  EXPECT_EQ(must(read_as_file(npy("'<f2'", "(0,)", ""))).tensors()[0].type, ScalarType::kF16);
}

TEST(Npy, AFileCutAnywhereSaysSo) {
  const std::string whole = npy("'<f4'", "(2,)", "12345678");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THAT(read_as_file(whole.substr(0, size)),
                FailsWith(Code::kInvalidArgument, "w.npy: the file is cut short"))
        << size;
}

TEST(Npy, OtherContentsAreNamed) {
  const std::pair<std::string, const char*> cases[]{
      {npy("'|O'", "(1,)", "x"), "elements are '|O'"},
      {npy("'<c8'", "(1,)", "12345678"), "elements are '<c8'"},
      {npy("[('a', '<f4')]", "(1,)", "1234"), "records"},
      {npy("'|u1'", "(-1,)", ""), "negative"},
      {npy("'|u1'", "(x,)", ""), "its header needs"},
      {npy("'|u1'", "(1,)", "12"), "it has 2 bytes, but its type and shape take 1"},
      {npy("'|u1'", "(1,)", "1", false, 4), "version is 4"},
      {"PK\3\4 and the rest of a zip", ".npz"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"}};
  for (const auto& [file, message] : cases)
    EXPECT_THAT(read_as_file(file), FailsWith(Code::kInvalidArgument, message));
}

}  // namespace
}  // namespace gantry::detail
