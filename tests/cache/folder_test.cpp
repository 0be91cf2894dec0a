// The cache's key, format and folder, with no daemon.
#include "server/cache/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>

#include "common/files.h"
#include "common/sha256.h"
#include "server/supervisor/code/definition.h"
#include "tests/support/status_matchers.h"

namespace gantry::cache {

std::span<const EmbeddedFile> released_entries();

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Key key(std::uint64_t number) { return {std::string(32, 'd'), {number}}; }

Entry entry(std::uint64_t number, std::size_t code_bytes = 1000) {
  Entry made;
  made.set_digest(key(number).digest);
  made.add_values(number);
  made.mutable_image()->set_code(std::string(code_bytes, 'c'));
  return made;
}

TEST(Format, AnEntryOfVersion1AlwaysParses) {
  std::string hex(released_entries()[0].text);
  std::erase(hex, '\n');
  Key released{.digest = {}, .values = {16, 0, UINT64_MAX}};
  for (char byte = 0; byte < 32; ++byte) released.digest += byte;
  const Entry found = must(decode(boost::algorithm::unhex(hex), released));
  EXPECT_EQ(released.file_name(),
            "449eecc68b278ba5231a8dc407242f35ae6e1063c4307c7d844f9af296aa8075.v1.gantry");
  EXPECT_EQ(found.image().code(), "\177ELF");
  EXPECT_EQ(found.image().symbol(), "_Z1kPi");
  EXPECT_TRUE(found.image().waits());
  EXPECT_EQ(found.image().ptx(), "ptx");
  EXPECT_EQ(found.image().source(), "source");
  EXPECT_EQ(found.compile_microseconds(), 1000);
  EXPECT_EQ(encode(found), boost::algorithm::unhex(hex));
}

TEST(Format, EveryCutAndEveryFlippedBitIsNoticed) {
  const std::string whole = encode(entry(1, 20));
  ASSERT_OK(decode(whole, key(1)));
  for (std::size_t size = 0; size < whole.size(); ++size)
    ASSERT_EQ(decode(whole.substr(0, size), key(1)).status().code(), Code::kDataLoss) << size;
  for (std::size_t bit = 0; bit < whole.size() * 8; ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
    ASSERT_EQ(decode(flipped, key(1)).status().code(), Code::kDataLoss) << bit;
  }
}

TEST(Format, AnotherVersionIsNotReadAsThisOne) {
  std::string bytes = encode(entry(1));
  bytes.resize(bytes.size() - 32);
  bytes[8] = 2;
  EXPECT_THAT(decode(bytes + sha256(bytes), key(1)), FailsWith(Code::kDataLoss, "version"));
}

using Change = std::function<void(v1::KernelDefinition&, supervisor::Toolchain&)>;

std::string digest_after(const Change& change) {
  v1::KernelDefinition kernel;
  kernel.set_code("#include \"a.h\"\n__global__ void k(int* x) {}");
  kernel.set_entry("k");
  kernel.add_params("ptr x");
  kernel.add_options("-DA=1");
  (*kernel.mutable_headers())["a.h"] = "// a";
  supervisor::Toolchain toolchain{"sm_90", "NVRTC 13.0"};
  change(kernel, toolchain);
  return must(supervisor::define(kernel, toolchain, 1 << 20))->program.digest();
}

TEST(Key, ChangesWithAllThatCanChangeTheCode) {
  const std::vector<Change> changes{[](auto&, auto&) {},
                                    [](auto& kernel, auto&) { *kernel.mutable_code() += ' '; },
                                    [](auto& kernel, auto&) { kernel.set_entry("j"); },
                                    [](auto& kernel, auto&) { kernel.set_params(0, "ptr y"); },
                                    [](auto& kernel, auto&) { kernel.set_options(0, "-DA=2"); },
                                    [](auto& kernel, auto&) { kernel.set_keep_restrict(true); },
                                    [](auto& kernel, auto&) { kernel.set_insert_wait(true); },
                                    [](auto& kernel, auto&) { (*kernel.mutable_headers())["a.h"] = "// b"; },
                                    [](auto& kernel, auto&) { (*kernel.mutable_headers())["b.h"] = ""; },
                                    [](auto&, auto& toolchain) { toolchain.target = "sm_80"; },
                                    [](auto&, auto& toolchain) { toolchain.version = "NVRTC 13.1"; }};
  std::set<std::string> digests;
  for (const Change& change : changes) digests.insert(digest_after(change));
  EXPECT_EQ(digests.size(), changes.size());
  EXPECT_NE(key(1).file_name(), key(2).file_name());
}

TEST(Key, HasTheVersionOfNvccOnlyIfItCompiles) {
  const auto digest = [](v1::Compiler compiler, const char* version) {
    return digest_after([&](auto& kernel, auto& toolchain) {
      kernel.set_compiler(compiler);
      toolchain.nvcc_version = version;
    });
  };
  EXPECT_EQ(digest(v1::COMPILER_UNSPECIFIED, "13.0"), digest(v1::COMPILER_UNSPECIFIED, ""));
  EXPECT_NE(digest(v1::COMPILER_NVCC, "13.0"), digest(v1::COMPILER_UNSPECIFIED, "13.0"));
  EXPECT_NE(digest(v1::COMPILER_NVCC, "13.0"), digest(v1::COMPILER_NVCC, "13.1"));
  EXPECT_THAT([&] { digest(v1::COMPILER_NVCC, ""); },
              ::testing::ThrowsMessage<std::runtime_error>(::testing::HasSubstr("start gantryd with nvcc")));
}

TEST(Key, DoesNotChangeWithANameOrAPath) {
  EXPECT_EQ(digest_after([](auto&, auto&) {}), digest_after([](auto& kernel, auto&) {
              kernel.set_name("other");
              kernel.set_file("/elsewhere/k.cu");
              kernel.set_cap_variants(true);
              kernel.set_no_replay(true);
              kernel.add_dynamic("x");
            }));
}

class CacheFolder : public ::testing::Test {
 protected:
  fs::path file(std::uint64_t number) const { return path / key(number).file_name(); }
  std::uint64_t bytes() const {
    std::uint64_t total = 0;
    for (const auto& each : fs::directory_iterator(path)) total += each.file_size();
    return total;
  }

  TemporaryFolder scratch = must(TemporaryFolder::create());
  fs::path path = scratch.path() / "made/on/demand";
  // Room for four entries.
  static constexpr std::uint64_t kBound = 5000;
  Folder folder{path, kBound};
};

TEST_F(CacheFolder, IsPrivateWhateverTheUmask) {
  const mode_t before = umask(0);
  EXPECT_OK(folder.write(entry(1)));
  umask(before);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(path.parent_path()).permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(file(1)).permissions(), fs::perms(0600));
}

TEST_F(CacheFolder, ARenamedFileIsAMiss) {
  ASSERT_OK(folder.write(entry(1)));
  fs::rename(file(1), file(2));
  EXPECT_EQ(folder.read(key(1)).status().code(), Code::kNotFound);
  EXPECT_THAT(folder.read(key(2)), FailsWith(Code::kDataLoss, "another variant"));
}

TEST_F(CacheFolder, APipeInPlaceOfAnEntryDoesNotBlock) {
  ASSERT_OK(folder.write(entry(1)));
  ASSERT_EQ(mkfifo(file(2).c_str(), 0600), 0);
  EXPECT_EQ(folder.read(key(2)).status().code(), Code::kDataLoss);
  ASSERT_OK(folder.write(entry(2)));
  EXPECT_OK(folder.read(key(2)));
}

TEST_F(CacheFolder, TheLeastRecentlyUsedGoFirst) {
  for (std::uint64_t i = 1; i <= 4; ++i) ASSERT_OK(folder.write(entry(i)));
  folder.mark_used(key(1));
  ASSERT_OK(folder.write(entry(5)));
  for (std::uint64_t i = 1; i <= 5; ++i) EXPECT_EQ(folder.read(key(i)).ok(), i != 2) << i;
}

TEST_F(CacheFolder, TwoWritersKeepToOneBound) {
  Folder other(path, kBound);
  for (std::uint64_t i = 0; i < 40; ++i) {
    ASSERT_OK((i % 3 == 0 ? other : folder).write(entry(i)));
    ASSERT_LE(bytes(), kBound);
  }
}

TEST_F(CacheFolder, AnEntryAboveTheBoundDisplacesNothing) {
  ASSERT_OK(folder.write(entry(1)));
  EXPECT_THAT(folder.write(entry(2, kBound)), FailsWith(Code::kResourceExhausted, "--max-cache-bytes"));
  EXPECT_OK(folder.read(key(1)));
}

TEST_F(CacheFolder, OnlyItsOwnFilesAreEverDeleted) {
  ASSERT_OK(folder.write(entry(0)));
  const std::string id = key(99).id();
  const auto plant = [&](const std::string& name, std::chrono::hours age) {
    EXPECT_OK(write_file(path / name, std::string(2 * kBound, 'x')));
    fs::last_write_time(path / name, fs::file_time_type::clock::now() - age);
    return path / name;
  };
  fs::create_directory(path / key(98).file_name());
  const std::vector kept{plant("notes.txt", 99h),
                         plant("notes.tmp-abcdef", 99h),
                         plant(id, 99h),
                         plant(id + ".v2.gantry", 99h),
                         plant(id + ".v2.gantry.tmp-abcdef", 99h),
                         plant(id + ".v1.gantry.backup", 99h),
                         plant(key(98).file_name() + "/" + key(97).file_name(), 99h),
                         plant(id + ".v1.gantry.tmp-active", 0h)};
  const fs::path abandoned = plant(id + ".v1.gantry.tmp-abcdef", 1h);
  for (std::uint64_t i = 1; i < 10; ++i) ASSERT_OK(folder.write(entry(i)));
  for (const fs::path& each : kept) EXPECT_TRUE(fs::exists(each)) << each;
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_FALSE(fs::exists(file(0)));
  EXPECT_TRUE(fs::exists(file(6)));
}

TEST_F(CacheFolder, ComesBackAfterItIsDeleted) {
  ASSERT_OK(folder.write(entry(1)));
  fs::remove_all(path);
  EXPECT_EQ(folder.read(key(1)).status().code(), Code::kNotFound);
  ASSERT_OK(folder.write(entry(1)));
  EXPECT_OK(folder.read(key(1)));
}

TEST_F(CacheFolder, WhatOthersCanWriteToIsNotRead) {
  ASSERT_OK(folder.write(entry(1)));
  for (const fs::path& target : {path, file(1)}) {
    for (const fs::perms right : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(target, right, fs::perm_options::add);
      EXPECT_THAT(folder.read(key(1)), FailsWith(Code::kPermissionDenied, "others can write"));
      fs::permissions(target, right, fs::perm_options::remove);
    }
  }
  EXPECT_OK(folder.read(key(1)));
}

TEST_F(CacheFolder, AnotherUsersFolderIsNotUsed) {
  ASSERT_OK(folder.write(entry(1)));
  if (chown(path.c_str(), geteuid() + 1, -1) != 0) GTEST_SKIP() << "only root can give a folder away";
  EXPECT_THAT(folder.read(key(1)), FailsWith(Code::kPermissionDenied, "owns it"));
  EXPECT_THAT(folder.write(entry(2)), FailsWith(Code::kPermissionDenied, "owns it"));
}

}  // namespace
}  // namespace gantry::cache
