// Modules and bundles as files: what is recognized, and what is refused. None of this needs a GPU.
#include <elf.h>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "common/module/bundle.h"
#include "common/module/code.h"
#include "common/module/cubin.h"
#include "server/compile/tools/tools.h"
#include "server/supervisor/code/definition.h"
#include "tests/modules/code.h"

namespace gantry::testing {

std::span<const EmbeddedFile> released_bundles();

namespace {

using ::testing::ElementsAre;
using ::testing::Optional;

std::string released_bundle() {
  std::string hex(released_bundles()[0].text);
  std::erase(hex, '\n');
  return boost::algorithm::unhex(hex);
}

GANTRY_SUITE(ReleasedBundle, each_device());

TEST_P(ReleasedBundle, OfVersion1StillLaunches) {
  Client client = connect();
  const Kernel kernel = must(client.kernel({.code = released_bundle()}));
  const auto out = must(client.buffer<int>(4));
  const Tensor row = tensor(out, {4});
  EXPECT_THAT(launch(client, kernel, row, 32, 3).hints, ElementsAre(16, 1, kEqualsOne, 16, 0));
  EXPECT_THAT(contents(client, out), ElementsAre(1096, 1096, 1096, 1096));
  launch(client, kernel, tensor(out, {2}, {2}), 5, 3);
  EXPECT_THAT(contents(client, out), ElementsAre(15, 1096, 15, 1096));
}

TEST(BundleFile, IsRefusedWhereverItIsCutOrChanged) {
  const std::string whole = released_bundle();
  ASSERT_OK(module::read_bundle(whole));
  for (std::size_t size = module::kBundleMagic.size(); size < whole.size(); ++size) {
    ASSERT_THAT(module::read_bundle(whole.substr(0, size)), IsInvalid("cut short")) << size;
    std::string changed = whole;
    changed[size] ^= 4;
    ASSERT_THAT(module::read_bundle(changed), IsInvalid("the bundle")) << size;
  }
  EXPECT_THAT(module::read_bundle(whole + "\n"), IsInvalid("damaged"));
}

TEST(BundleFile, OfALaterVersionSaysSo) {
  std::string later = released_bundle();
  later[module::kBundleMagic.size()] = 2;
  EXPECT_THAT(module::read_bundle(later), IsInvalid("format version 2, and this Gantry reads version 1"));
}

TEST(BundleFile, NeedsAManifestThatIsUnderstoodInFull) {
  const auto read = [](const std::string& manifest) {
    return module::read_bundle(module::write_bundle(manifest, "code")).status();
  };
  EXPECT_THAT(read("{"), IsInvalid("manifest"));
  EXPECT_THAT(read(R"({"variants": [{"size": 4, "warps": 2}]})"), IsInvalid("warps"));
  EXPECT_THAT(read(R"({"params": )" + std::string(200'000, '[')),
              FailsWith(Code::kResourceExhausted, "nesting"));
  EXPECT_OK(read(R"({name: 'a "[', "variants": [{"size": 4},],})")) << "0.1 took these liberties";
  EXPECT_THAT(read("{}"), IsInvalid("0 variants"));
  EXPECT_THAT(read(R"({"variants": [{"offset": 4294967295, "size": 4}]})"), IsInvalid("not in the bundle"));
  EXPECT_THAT(read(R"({"variants": [{"size": 4}, {"size": 3}]})"), IsInvalid("only part of their code"));
}

TEST(Architecture, RunsWhereCudaSaysThatItDoes) {
  const auto gpus = [](const module::Architecture& built) {
    std::string names;
    for (const char* gpu : {"sm_80", "sm_86", "sm_90", "sm_100", "sm_103", "sm_120"})
      names += built.runs_on(gpu) ? gpu + 2 : "";
    return names;
  };
  EXPECT_EQ(gpus({80}), "_80_86");
  EXPECT_EQ(gpus({86}), "_86");
  EXPECT_EQ(gpus({100, 'a'}), "_100");
  EXPECT_EQ(gpus({90, 0, true}), "_90_100_103_120");
  EXPECT_EQ(gpus({90, 'a', true}), "_90");
  EXPECT_EQ(gpus({100, 'f', true}), "_100_103");
}

class ModuleFile : public ::testing::Test {
  void SetUp() override {
    if (!has_toolkit()) GTEST_SKIP() << "no CUDA toolkit";
  }
};

TEST_F(ModuleFile, IsRefusedWhereverItIsCut) {
  const std::string cubin = compiled("sm_90").code();
  for (const std::string& whole : {cubin, fatbin_of(cubin, "elf", "sm_90", true)}) {
    ASSERT_OK(module::check_target(whole, "sm_90"));
    for (std::size_t size = 4; size < whole.size(); ++size)
      ASSERT_THAT(module::check_target(std::string_view(whole).substr(0, size), "sm_90"),
                  IsInvalid("cut short"));
  }
  const std::string ptx = compiled("sm_90").ptx();
  EXPECT_THAT(prepared(ptx.substr(0, ptx.rfind("ret;")), "follow"), IsInvalid("the PTX is cut short"));
  EXPECT_THAT(prepared(ptx.substr(0, ptx.find(".target")), "follow"), IsInvalid("the PTX is cut short"));
}

TEST_F(ModuleFile, WithAnyByteChangedIsReadWithinItsBounds) {
  const std::string whole = compiled("sm_90").code();
  std::size_t refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(~changed[at]);
    const auto cubin = module::Cubin::read(changed);
    refused += cubin.ok() ? 0 : 1;
    if (!cubin.ok()) continue;
    for (const std::string& kernel : cubin->kernels())
      ASSERT_LE(cubin->param_sizes(kernel).value_or(std::vector<std::uint32_t>()).size(), 3);
  }
  EXPECT_GT(refused, 100) << "every section's place and size is checked";
}

TEST_F(ModuleFile, ForAnotherGpuNamesBoth) {
  const protocol::Image image = compiled("sm_90");
  const auto misfit = [](const std::string& text) { return FailsWith(Code::kFailedPrecondition, text); };
  EXPECT_THAT(prepared(image.code(), "follow", "sm_120"), misfit("a cubin for sm_90, and the GPU is sm_120"));
  EXPECT_THAT(prepared(image.ptx(), "follow", "sm_80"), misfit("PTX for sm_90, and the GPU is sm_80"));
  EXPECT_THAT(prepared(fatbin_of(image.code(), "elf", "sm_90", true), "follow", "sm_80"),
              misfit("a fatbin for sm_90"));
  const std::string assembled = must(prepared(image.ptx(), "follow", "sm_120")).code();
  EXPECT_EQ(must(module::Cubin::read(assembled)).architecture().number, 120);
}

TEST_F(ModuleFile, ForOneArchitectureIsNotGivenToItsFamily) {
  const std::string ptx = compiled("sm_90").ptx();
  const auto built_for = [&](const std::string& target) {
    return prepared(boost::replace_first_copy(ptx, "sm_90", target), "follow", "sm_100");
  };
  if (!built_for("sm_100f").ok()) GTEST_SKIP() << "ptxas is older than CUDA 12.9";
  for (const std::string target : {"sm_100", "sm_100f", "sm_100a"}) {
    const std::string cubin = must(built_for(target)).code();
    for (const std::string& code :
         {cubin, fatbin_of(cubin, "elf", target, false), fatbin_of(cubin, "elf", target, true)}) {
      EXPECT_OK(module::check_target(code, "sm_100"));
      EXPECT_EQ(module::check_target(code, "sm_103").ok(), target != "sm_100a") << target;
    }
  }

  // CUDA 12.8 and 12.9 keep the suffix in the header's flags.
  std::string flagged = must(built_for("sm_100")).code();
  flagged[offsetof(Elf64_Ehdr, e_flags)] |= 8;
  EXPECT_THAT(module::check_target(flagged, "sm_103"), FailsWith(Code::kFailedPrecondition, "for sm_100a"));
}

TEST_F(ModuleFile, WarnsOfEachConstantThatIsAllZerosAndOfNoOther) {
  const std::string cubin = must(prepared(R"(.version 8.0
      .target sm_90
      .address_size 64
      .global .u32 place = 1;
      .const .u32 unset[4];
      .const .u32 late[4] = {0, 0, 0, 1};
      .const .u64 address = generic(place);
      .const .u8 flag;
      .visible .entry k() { ret; })",
                                          "k"))
                                .code();
  for (const std::string& code : {cubin, fatbin_of(cubin, "elf", "sm_90", false)}) {
    EXPECT_THAT(must(prepared(code, "k")).warnings(),
                ::testing::UnorderedElementsAre(::testing::HasSubstr("'unset' is all zeros"),
                                                ::testing::HasSubstr("'flag' is all zeros")));
  }
  EXPECT_THAT(must(prepared(compiled("sm_90").code(), "follow")).warnings(), ::testing::IsEmpty());
}

TEST_F(ModuleFile, AFatbinShowsThroughItsPtxThatAKernelReadsTheGridId) {
  const protocol::Image image = compiled("sm_90", R"(
      __global__ void follow(int* x) { asm volatile("mov.u32 %0, %%gridid;" : "=r"(*x)); }
      __global__ void other(int* x) { *x = 1; })");
  const std::string fatbin = fatbin_of(image.ptx(), "ptx", "sm_90", false);
  EXPECT_TRUE(must(prepared(fatbin, "follow")).reads_grid_id());
  EXPECT_FALSE(must(prepared(fatbin, "other")).reads_grid_id());
}

TEST_F(ModuleFile, HasItsEntryFoundBySymbolOrSourceName) {
  const protocol::Image image = compiled("sm_90");
  for (const std::string& code :
       {image.code(), image.ptx(), fatbin_of(image.code(), "elf", "sm_90", false)}) {
    EXPECT_EQ(must(prepared(code, "demo::add<int>")).symbol(), "_ZN4demo3addIiEEvPT_S1_i");
    EXPECT_THAT(prepared(code, "add"), IsInvalid("no kernel 'add'; it has "));
  }
  EXPECT_EQ(must(prepared(image.code(), "_Z4twinPf")).symbol(), "_Z4twinPf");
  EXPECT_THAT(prepared(image.code(), "twin"), IsInvalid("overloaded; give one of its symbols"));
  EXPECT_THAT(prepared(image.code(), ""), IsInvalid("demo::add<int>"));
  EXPECT_THAT(must(module::Cubin::read(image.code())).param_sizes("_ZN4demo3addIiEEvPT_S1_i"),
              Optional(ElementsAre(8, 4, 4)));
}

TEST_F(ModuleFile, OfPtxIsTheSameHoweverItWasSavedAndShowsWhetherItWaits) {
  const std::string ptx = compiled("sm_90").ptx();
  const protocol::Image clean = must(prepared(ptx, "follow"));
  EXPECT_TRUE(clean.waits());
  EXPECT_FALSE(must(prepared(ptx, "demo::add<int>")).waits());
  const std::string saved = "\xef\xbb\xbf/* Mine. */" + boost::replace_all_copy(ptx, "\n", "\r\n") + '\0';
  EXPECT_EQ(must(prepared(saved, "follow")).code(), clean.code());
}

TEST_F(ModuleFile, WithAMutableVariableIsRefusedByItsName) {
  const auto counting = [](const std::string& initializer) {
    return ".version 8.0\n.target sm_90\n.address_size 64\n.global .u32 visits" + initializer +
           ";\n.visible .entry k() { red.global.add.u32 [visits], 1; ret; }";
  };
  EXPECT_THAT(prepared(counting(""), "k"), IsInvalid("'visits' is a mutable variable"));
  EXPECT_THAT(prepared(counting(" = 5"), "k"), IsInvalid("'visits' is a mutable variable"));
  const std::string_view uses = " extern \"C\" __global__ void follow(int* x) { *x = table[*x]; }";
  const protocol::Image zeros =
      compiled("sm_90", fmt::format("__device__ const int table[4] = {{}};{}", uses));
  EXPECT_OK(prepared(zeros.ptx(), "follow"));
  EXPECT_THAT(prepared(zeros.code(), "follow"), IsInvalid("'table' is a mutable variable"))
      << "a cubin cannot tell";
  EXPECT_THAT(prepared(".version 8.0\n.target sm_90\n.const .u32 unset;\n"
                       ".entry k() { .reg .u32 r; ld.const.u32 r, [unset]; ret; }",
                       "k"),
              IsInvalid("'unset' is a mutable __constant__ variable with no value"));
}

TEST(AssemblerVersion, FollowsTheContentsOfTheProgramAndItsHelpersAndNotTheirPlace) {
  const auto home = must(TemporaryFolder::create());
  const auto install = [&](const std::string& name, std::string_view contents) {
    std::filesystem::create_directories((home.path() / name).parent_path());
    EXPECT_OK(write_file(home.path() / "download", contents));
    std::filesystem::rename(home.path() / "download", home.path() / name);
    return compile::Assembler{home.path() / name};
  };
  const compile::Assembler ptxas = install("a/bin/ptxas", "13.0.48");
  const compile::Assembler tileiras = install("a/bin/tileiras", "13.3");
  const std::pair before(must(ptxas.version()), must(tileiras.version()));
  EXPECT_EQ(must(install("b/bin/ptxas", "13.0.48").version()), before.first);
  install("a/bin/ptxas", "13.0.88");
  EXPECT_NE(must(ptxas.version()), before.first);
  EXPECT_NE(must(tileiras.version()), before.second);
}

TEST(BundleKey, ChangesWithTheCompilerOfItsSource) {
  const auto digest = [](v1::Compiler compiler) {
    v1::KernelDefinition kernel;
    kernel.set_code(bundle_of(R"("ptr out")", "__global__ void k(int*) {}", {R"("entry": "k")"}));
    kernel.set_compiler(compiler);
    supervisor::Toolchain toolchain{"sm_90", "NVRTC 13.0"};
    toolchain.nvcc_version = "13.0";
    return must(supervisor::define(kernel, toolchain, 1 << 20))->program.digest();
  };
  EXPECT_NE(digest(v1::COMPILER_NVCC), digest(v1::COMPILER_UNSPECIFIED));
}

}  // namespace
}  // namespace gantry::testing
