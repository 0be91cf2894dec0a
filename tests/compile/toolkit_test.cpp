#include "server/compile/nvrtc/toolkit.h"

#include "common/files.h"
#include "tests/compile/compiling.h"

namespace gantry::compile {
namespace {

using FindingAToolkit = NeedsToolkit;

TEST(WithoutAToolkit, TheErrorNamesTheCure) {
  EXPECT_THAT(Toolkit::load({must(TemporaryFolder::create()).path()}),
              FailsWith(Code::kFailedPrecondition, "CUDA_HOME"));
}

TEST_F(FindingAToolkit, HeadersComeFromBesideTheRealLibrary) {
  const Toolkit& installed = *Toolkit::installed();
  const auto home = must(TemporaryFolder::create());
  std::filesystem::create_directory_symlink(installed.library.parent_path(), home.path() / "lib64");
  EXPECT_EQ(must(Toolkit::load({home.path() / "absent", home.path()})).include, installed.include);
}

}  // namespace
}  // namespace gantry::compile
